#pragma once

#include <span>
#include <vector>

#include "profile/call_graph.hpp"

// A profile's events as the charts and exports that have a time axis need them.
namespace sprof {

// An Error that names `option`, unless the shown measure was recorded with times.
void require_times(const Profile& profile, const char* option);

// The events of the shown measure in order of time, indexed by ThreadId.
std::vector<std::vector<Event>> events_by_thread(const Profile& profile);

struct TimeSlice {
  TimeRange range;
  SampleId sample = 0;
};

// One thread's events of time, laid side by side so that none overlaps another.
std::vector<TimeSlice> slices_of(const Profile& profile, std::span<const Event> events);

// The functions of a sampled stack, from its root.
std::vector<CallGraph::NodeId> path_of(const CallGraph& graph, StackId stack);

}  // namespace sprof
