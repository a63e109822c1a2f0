#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/call_graph.hpp"
#include "profile/ranking.hpp"

// Filters change the profile itself, so that every view and export obeys them.
namespace sprof {

enum class StateFilter { Any, Running, Waiting, User, Kernel, Runnable };

// A sample must satisfy every list that is not empty, by matching any of its shell patterns.
struct Filter {
  std::vector<std::string> focus;          // Some frame is one of these functions.
  std::vector<std::string> ignore;         // No frame is.
  std::vector<std::string> modules;        // The leaf is in one of these.
  std::vector<std::string> threads;        // By name or id.
  std::vector<std::string> processes;      // By name, title or id.
  std::vector<std::string> labels;         // KEY=PATTERN; each key that is named must match.
  std::string state;                       // A value of --state, or empty.
  std::vector<std::string> during;         // Its thread was inside a timed call of one of these.
  std::optional<nanoseconds> slower_than;  // Only such calls count, here and as the slowest.
  std::optional<nanoseconds> from;         // Both count from the start of the recording.
  std::optional<nanoseconds> to;

  StateFilter wanted_state() const;
  bool chooses_times() const { return from || to || !during.empty(); }
  bool needs_times() const { return chooses_times() || slower_than; }
  Filter time_options() const {
    return {.during = during, .slower_than = slower_than, .from = from, .to = to};
  }
  bool chooses_threads() const { return !threads.empty() || !processes.empty(); }
  std::vector<Filter> by_option() const;       // Each option that is given, alone.
  std::vector<Filter> by_alternative() const;  // Each pattern that has alternatives, without them.
  std::string description() const;  // As on the command line; empty when nothing is filtered.
};

class Selection;

// Also removes the gaps that may lie outside the filter, and notes how much is left.
void apply_filter(Profile& profile, const Selection& selection);
void apply_filter(Profile& profile, const Filter& filter);

// Credits inlined code to the function that holds it.
void drop_inline_frames(Profile& profile);

// Keeps only the samples that end, and the calls that arrive, in the first `ranking.top` functions.
void keep_top_functions(Profile& profile, GraphOptions options, const Ranking& ranking);

}  // namespace sprof
