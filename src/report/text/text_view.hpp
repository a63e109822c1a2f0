#pragma once

#include <string>

#include "profile/call_graph.hpp"
#include "profile/ranking.hpp"
#include "profile/units.hpp"
#include "report/text/table.hpp"

namespace sprof {

// What every text view is given, and the cells that they have in common.
struct TextView {
  const CallGraph& graph;
  TextStyle style;
  Ranking ranking;
  bool brief = false;             // Leaves out the legends.
  double least_fraction = 0.005;  // The tree hides lighter branches.
  WeightFormat format{graph.profile().recording, graph.totals().weight()};

  const Profile& profile() const { return graph.profile(); }

  // These are empty when nothing was sampled.
  TextTable::Cell amount(int64_t weight) const;
  TextTable::Cell share(int64_t weight, bool shows_heat = true) const;
  TextTable::Cell waiting(const Cost& cost) const;   // Empty unless the profile has wall time.
  TextTable::Cell runnable(const Cost& cost) const;  // Empty unless some thread waited for a CPU.
  TextTable::Cell kernel(const Cost& cost) const;    // Empty unless the kernel's time was sampled.
  TextTable::Cell error(const Cost& cost) const;     // Empty unless the measure is an estimate.

  TextTable::Cell instructions(std::optional<uint64_t> count) const {
    const Recording& recording = profile().recording;  // They may be the very measure shown.
    return count_cell(recording.shown == recording.find_blocks() ? std::nullopt : count);
  }
  TextTable::Cell function(CallGraph::NodeId id) const;
  TextTable::Cell module(CallGraph::NodeId node) const;
  std::string timed(uint64_t cycles, bool is_estimate, uint64_t calls = 1) const;

  std::string header() const;  // The title, the quality figures and the notes.
  std::string notes() const;
  std::string legend(std::string_view text) const;
  std::string omitted(size_t count, const char* noun) const;
};

inline std::string format_length(nanoseconds length) {
  return format_duration(to_seconds(length.count()));
}

// Figures separated by commas, with lines broken between them.
std::string join_figures(const std::vector<std::string>& figures, const TextStyle& style);

TextTable flat_table(const TextView& view, const std::vector<CallGraph::NodeId>& nodes);

std::string flat_view(const TextView& view);
std::string graph_view(const TextView& view);
std::string call_pairs_view(const TextView& view);
std::string tree_view(const TextView& view);
std::string inverted_tree_view(const TextView& view);
std::string lines_view(const TextView& view);
std::string threads_view(const TextView& view);
std::string histogram_view(const TextView& view);

}  // namespace sprof
