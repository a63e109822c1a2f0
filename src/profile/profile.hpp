#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "histogram/histogram.hpp"
#include "profile/distribution.hpp"
#include "profile/frames.hpp"
#include "profile/method.hpp"
#include "profile/sample.hpp"
#include "profile/time/event_table.hpp"

namespace sprof {

using FunctionId = uint32_t;
using LabelSetId = uint32_t;  // An index into Profile::label_sets.
using Labels = std::map<std::string, std::string>;

// One version of one file, or the code of one kind that is in no file.
struct Module {
  std::string path;
  std::string build_id;
  unsigned word_size = 8;
  ElfRange code;  // Spans the executable segments.
  uint64_t code_file_offset = 0;
  bool is_program = false;
  bool has_file_offsets = false;  // In place of link-time addresses, which others do not record.
  FrameKind kind = FrameKind::Native;

  // The kernel puts brackets around the names of mappings that are no files, such as the vDSO.
  bool is_file() const { return kind == FrameKind::Native && !path.starts_with('['); }
};

// As in pprof, `file` is the file of the lines that refer to this entry, so one function can have
// several entries. Views tell functions apart by module, name and start.
struct Function {
  std::string name;
  std::string system_name;
  std::string file;
  uint32_t start_line = 0;
  ModuleId module = kNoModule;
  ElfAddress start;  // Zero when inlined or unknown.
  FrameKind kind = FrameKind::Native;
  Marker marker = Marker::None;
  std::string source_name;  // As its programmer wrote it, if it took debug data to tell.
};

struct SourceLine {
  FunctionId function = 0;
  uint32_t line = 0;
};

// An instruction: the sampled one, or the last byte of a call. A marker such as "[truncated]" has
// no module and a single line.
struct Location {
  ModuleId module = kNoModule;
  ElfAddress address;
  std::vector<SourceLine> lines;  // Innermost first; all but the last are inlined.
};

// Starts the note of a recording that an error of ours ended early.
constexpr const char* kIncompleteNotePrefix = "incomplete: ";

// Starts a note on code whose blocks should have been counted, and could not be.
constexpr const char* kUncountedNotePrefix = "blocks were not counted in ";

// The name of the thread to which a counted measure is credited.
constexpr const char* kAllThreads = "[all threads]";

struct ProfiledThread {
  int pid = 0;
  int tid = 0;
  std::string name;
  std::string process_name;
  Labels labels;              // Beyond the recording's: what tells it apart in a sum of profiles.
  std::string process_title;  // Only if the process wrote one over its arguments.

  bool stands_for_all() const { return tid == 0 && name == kAllThreads; }
  auto operator<=>(const ProfiledThread&) const = default;
};

// Time that the kernel charged to the target and no sample covers.
struct Gap {
  std::string name;  // Bracketed: "[lost samples]".
  Values values;
  LabelSetId labels = 0;
  Marker marker = marker_named(name);
};

// Exact calls from one call site to one function.
struct Arc {
  LocationId call_site = 0;
  LocationId callee = 0;  // The function's entry.
  uint64_t calls = 0;
  std::optional<uint64_t> timed_cycles;
  LabelSetId labels = 0;
};

// How often a conditional branch was taken, or an indirect call went to one target.
struct Transfer {
  LocationId from = 0;
  LocationId to = 0;
  uint64_t count = 0;
  LabelSetId labels = 0;
};

// A function that carried a probe, whether or not it was called.
struct ProbedFunction {
  struct Timing {
    uint64_t exits = 0;
    uint64_t calls_out = 0;
    uint64_t returns_in = 0;
    uint64_t total_cycles = 0;
    uint64_t self_cycles = 0;
    bool is_estimate = false;     // Taken through breakpoints.
    Distribution durations;       // Empty in files without times.
    nanoseconds complete_from{};  // Every call this long is among the slow calls or in the trace.

    Timing& operator+=(const Timing& other);
  };

  LocationId entry = 0;
  uint64_t calls = 0;  // More than its arcs add up to only if the arc table overflowed.
  std::optional<Timing> timing;
  LabelSetId labels = 0;
};

// One timed call.
struct Span {
  nanoseconds start{};  // From the start of the recording; negative if it began before that.
  nanoseconds duration{};
  ThreadId thread = 0;
  LocationId function = 0;  // Its entry.
  bool is_open = false;     // It had not yet returned, and `duration` is its time so far.

  nanoseconds end() const { return start + duration; }
  TimeRange range() const { return {start, end()}; }
  bool operator==(const Span&) const = default;
};

// The calls that one call made to one timed function.
struct CalleeTime {
  LocationId function = 0;
  uint64_t calls = 0;
  nanoseconds time{};
};

struct SlowCall {
  Span span;
  std::vector<CalleeTime> callees;
};

// A level over time, such as the size of a process's heap.
struct Gauge {
  struct Point {
    nanoseconds time{};
    int64_t value = 0;
  };

  std::string name;
  std::string unit;
  int pid = 0;
  std::vector<Point> points;  // By time.
  LabelSetId labels = 0;
};

// How a profile was taken, and how far it can be trusted.
struct Recording {
  std::string run_id;  // Shared by the two files of a pair; chosen when they are saved.
  std::string command;
  SampleClock clock = SampleClock::None;
  StackMethod unwinder = StackMethod::Unknown;
  unsigned frequency = 0;
  unsigned asked_frequency = 0;    // If the clock sampled less often. Only the gmon file keeps it.
  bool has_runnable_time = false;  // Waiting for a CPU was measured, even if there was none.
  bool has_kernel_time = false;    // Samples tell the kernel's time from the user's.
  bool has_times = false;          // It has events, and distributions of any timed calls.
  bool is_checkpoint = false;
  bool is_filtered = false;  // Samples were taken out, so it no longer covers the whole run.
  std::chrono::system_clock::time_point start;
  std::chrono::steady_clock::time_point monotonic_start;  // Only while recording.
  nanoseconds duration{};  // The time recorded; of a sum, that of all its parts together.
  nanoseconds elapsed{};   // From the start to the end, pauses included. Only with `has_times`.
  std::optional<nanoseconds> kernel_cpu;  // The kernel's own figure for the target.
  std::optional<nanoseconds> stopped;     // For how long sprof held threads stopped, added up.
  uint64_t lost_samples = 0;
  double cycles_per_second = 0;  // Of the time-stamp counter; zero unless calls were timed.
  Labels labels;
  std::vector<std::string> notes;  // One line each: what was lost, cut, refused or estimated.

  std::vector<Measure> measures = {{"cpu", "nanoseconds"},
                                   {.name = "wall", .unit = "nanoseconds", .is_recorded = false}};
  MeasureId shown = kCpuTime;  // The one that views add up.

  const Measure& measure() const { return measures[shown]; }
  MeasureId measure_count() const { return static_cast<MeasureId>(measures.size()); }
  std::optional<MeasureId> find_measure(std::string_view name) const;  // Of those recorded.
  std::optional<MeasureId> find_blocks() const;
  MeasureId add_measure(const Measure& measure);  // Unless it has that one.
  bool measures_time() const { return measure().is_time(); }
  bool shows_wall_time() const { return shown == kWallTime; }
  bool has_wall_time() const { return measures[kWallTime].is_recorded; }
  bool was_sampled() const { return clock != SampleClock::None; }  // By sprof.
  bool is_incomplete() const;
};

struct Profile {
  Recording recording;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<ProfiledThread> threads;
  StackTable stacks;
  std::vector<Sample> samples;
  std::vector<Gap> gaps;
  std::vector<Arc> arcs;
  std::vector<ProbedFunction> probed_functions;
  std::vector<Transfer> transfers;
  // Gaps and calls have no thread, so in a sum these say which files they came from.
  std::vector<Labels> label_sets = std::vector<Labels>(1);
  Histogram histogram;

  // When things happened. Events refer to `samples`, so remove those only with remove_samples_if().
  EventTable events;
  std::optional<EventTable> overview;  // While recording at length: few enough for a checkpoint.
  std::vector<SlowCall> slow_calls;
  ChunkedList<Span> trace;
  std::vector<Gauge> gauges;

  // A location without code. Unless its name is in brackets, it is a function known only by name.
  LocationId add_marker(const std::string& name);
  LocationId add_marker(Marker marker) { return add_marker(std::string(name_of(marker))); }
  void remove_samples_if(const std::function<bool(const Sample&)>& is_unwanted);
  void forget_times();
  // Makes a CPU-time profile of a wall-time one. Waits go, or they would count among its samples.
  void keep_only_cpu_time();

  // The function whose machine code holds the location, whatever was inlined there.
  const Function& function_at(LocationId location) const {
    return functions[locations[location].lines.back().function];
  }

  // Calls visit(location, count) for the instructions that ran, if blocks were counted.
  void for_each_executed(const std::function<void(LocationId, uint64_t)>& visit) const;

  // What reports add up, of a Sample or a Gap.
  Value value_of(const auto& row) const { return row.values[recording.shown]; }
  int64_t weight_of(const auto& row) const { return value_of(row).amount; }
  // Whether an event is part of that.
  bool shows(const Event& event) const {
    return event.measure == recording.shown ||
           (event.measure == kCpuTime && recording.shows_wall_time());
  }

  // False when only the leaves are known, so that callers' times can at best be estimated.
  bool has_stacks() const {
    return recording.unwinder != StackMethod::LeafOnly && !recording.measure().is_counted;
  }
  bool has_calls() const { return !arcs.empty() || !probed_functions.empty(); }
  std::string module_name(ModuleId module) const;  // The file name; empty for kNoModule.

  // The program with the most samples, else the most calls; or a lone library.
  std::optional<ModuleId> main_executable() const;
};

// Wall time, else CPU time; but in a profile without samples of time, the first other measure.
MeasureId default_measure(const Profile& profile);

inline void show_measure(Profile& profile, MeasureId measure) {
  profile.recording.shown = measure;
}

}  // namespace sprof
