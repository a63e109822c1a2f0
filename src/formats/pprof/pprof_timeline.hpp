#pragma once

#include <functional>
#include <string>

#include "formats/pprof/pprof_columns.hpp"
#include "profile/profile.hpp"

// The field of sprof's own that holds when things happened. pprof passes over it.
namespace sprof::pprof {

constexpr SampleId kUnwrittenSample = UINT32_MAX;

// How the rest of the file numbers what the timeline refers to.
struct TimelineNumbering {
  std::vector<SampleId> samples;     // By SampleId: its place among the stack samples written.
  std::vector<size_t> sample_types;  // By MeasureId.
  std::function<int64_t(std::string_view)> string;
  std::function<std::string(const ProfiledThread&)> thread;  // A sample with nothing but labels.
};

std::string write_timeline(const Profile& profile, const TimelineNumbering& numbering);

// The owner of a gauge is written like a thread, but is none. So reading one does not add it.
struct TimelineThreads {
  std::function<ProfiledThread(std::string_view)> read;  // What TimelineNumbering::thread wrote.
  std::function<ThreadId(const ProfiledThread&)> add;
};

// For a profile that has all else.
void read_timeline(Messages& file, const ColumnMap& columns, const TimelineThreads& threads,
                   Profile& profile);

}  // namespace sprof::pprof
