#include <algorithm>

#include "base/text.hpp"
#include "formats/gcov_pair.hpp"

namespace sprof {
namespace {

// Every line is a block that is entered from a hub and returns to it, through one more block for
// each outcome if it branches. So calls, lines and branches are independent of each other.
class HubGraph {
 public:
  HubGraph(GcovPair& pair, const SourceCoverage& source, const std::vector<uint32_t>& lines)
      : notes_(pair.notes),
        graph_(pair.notes.functions.back()),
        counters_(pair.data.functions.back().counters),
        source_(source),
        lines_(lines) {}

  void build(uint64_t calls) {
    graph_.block_count = 3;
    for (const uint32_t number : lines_) {
      graph_.block_count += 1 + static_cast<uint32_t>(source_.lines.at(number).branches.size());
    }
    // gcov ignores the lines of the last block, so that is the hub, unless it must be the exit.
    const uint32_t exit = notes_.exit_block(graph_);
    const uint32_t hub = graph_.block_count - (exit == 1 ? 1 : 2);
    add_arc(0, hub, calls);
    uint32_t block = exit == 1 ? 2 : 1;
    for (const uint32_t number : lines_) block = add_line(block, number, hub);
    add_arc(hub, exit, calls);
    for (const auto& [line_block, positions] : graph_.lines) {
      add_arc(hub, line_block, source_.lines.at(positions[0].line).count);
    }
  }

 private:
  void add_arc(uint32_t from, uint32_t to, uint64_t count) {
    graph_.arcs.push_back({from, to});
    counters_.push_back(count);
  }

  // Returns the next free block.
  uint32_t add_line(uint32_t block, uint32_t number, uint32_t hub) {
    const LineCoverage& line = source_.lines.at(number);
    graph_.lines[block] = {{0, number}};
    graph_.end_line = std::max(graph_.end_line, number);
    if (line.branches.empty()) add_arc(block, hub, line.count);
    uint32_t next = block + 1;
    for (const uint64_t count : line.branches) add_arc(block, next++, count);
    next = block + 1;
    for (const uint64_t count : line.branches) add_arc(next++, hub, count);
    return next;
  }

  const GcovNotes& notes_;
  GcovNotes::Function& graph_;
  std::vector<uint64_t>& counters_;
  const SourceCoverage& source_;
  const std::vector<uint32_t>& lines_;
};

}  // namespace

GcovPair to_gcov_pair(const std::string& path, const SourceCoverage& source,
                      const GcovVersion& version) {
  GcovPair pair{{version, source.stamp, "/", {path}}, {version, source.stamp, 0, source.runs}};
  for (const auto& [start_line, lines] : source.lines_by_function()) {
    const auto found = source.functions.find(start_line);
    const FunctionCoverage function = found != source.functions.end()
                                          ? found->second
                                          : FunctionCoverage{std::string(file_name(path))};
    // The oldest layouts have room for one checksum.
    const bool has_both = version.is_at_least(4, 7);
    const GcovFunctionId id{static_cast<uint32_t>(pair.notes.functions.size() + 1), function.build,
                            has_both ? function.program : 0};
    const uint32_t first = std::max(start_line, 1U);
    pair.notes.functions.push_back({id, function.name, false, {0, first}, first});
    pair.data.functions.push_back({id});
    HubGraph(pair, source, lines).build(function.calls);
  }
  return pair;
}

}  // namespace sprof
