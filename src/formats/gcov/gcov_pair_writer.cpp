#include <algorithm>

#include "base/text.hpp"
#include "formats/gcov/gcov_pair.hpp"

namespace sprof {
namespace {

using FunctionLines = std::map<uint32_t, LineCoverage>;

// Every line is a block that is entered from a hub and returns to it, through one more block for
// each outcome if it branches. So calls, lines and branches are independent of each other.
class HubGraph {
 public:
  HubGraph(GcovPair& pair, const FunctionLines& lines)
      : notes_(pair.notes),
        graph_(pair.notes.functions.back()),
        counters_(pair.data.functions.back().counters),
        lines_(lines) {}

  void build(uint64_t calls) {
    graph_.block_count = 3;
    for (const auto& [number, line] : lines_) {
      graph_.block_count += 1 + static_cast<uint32_t>(line.branches.size());
    }
    // gcov ignores the lines of the last block, so that is the hub, unless it must be the exit.
    const uint32_t exit = notes_.exit_block(graph_);
    const uint32_t hub = graph_.block_count - (exit == 1 ? 1 : 2);
    add_arc(0, hub, calls);
    uint32_t block = exit == 1 ? 2 : 1;
    for (const auto& line : lines_) block = add_line(block, line.first, hub);
    add_arc(hub, exit, calls);
    for (const auto& [line_block, positions] : graph_.lines) {
      add_arc(hub, line_block, lines_.at(positions[0].line).count);
    }
  }

 private:
  void add_arc(uint32_t from, uint32_t to, uint64_t count) {
    graph_.arcs.push_back({from, to});
    counters_.push_back(count);
  }

  // Returns the next free block.
  uint32_t add_line(uint32_t block, uint32_t number, uint32_t hub) {
    const LineCoverage& line = lines_.at(number);
    graph_.lines[block] = {{0, number}};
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
  const FunctionLines& lines_;
};

void append_function(GcovPair& pair, const SourceCoverage::Functions::value_type& entry,
                     uint32_t end_line, const FunctionLines& lines) {
  const auto& [key, function] = entry;
  // The oldest layouts have room for one checksum.
  const bool has_both = pair.notes.version.is_at_least(4, 7);
  const GcovFunctionId id{static_cast<uint32_t>(pair.notes.functions.size() + 1), function.build,
                          has_both ? function.program : 0};
  const uint32_t first = std::max(key.line, 1U);
  pair.notes.functions.push_back({id, key.name, false, {0, first}, std::max(first, end_line)});
  pair.data.functions.push_back({id});
  HubGraph(pair, lines).build(function.calls);
}

// gcov adds up the lines of all functions that start on one line. Each gets its calls on the first
// of them, and the busiest gets all the rest.
void append_functions(GcovPair& pair, SourceCoverage::FunctionRange group, FunctionLines lines) {
  const uint32_t end_line = lines.empty() ? 0 : lines.rbegin()->first;  // lcov wants one for all.
  const auto busiest = std::max_element(
      group.begin(), group.end(), [](auto& a, auto& b) { return a.second.calls < b.second.calls; });
  for (auto each = group.begin(); each != group.end(); ++each) {
    if (each == busiest) continue;
    FunctionLines own;
    if (!lines.empty()) {
      auto& [number, first] = *lines.begin();
      first.count -= own[number].count = std::min(first.count, each->second.calls);
      // Older layouts have no field for it, so a function ends at the last line that it lists.
      if (!pair.notes.version.is_at_least(8)) own.try_emplace(end_line);
    }
    append_function(pair, *each, end_line, own);
  }
  append_function(pair, *busiest, end_line, lines);
}

}  // namespace

GcovPair to_gcov_pair(const std::string& path, const SourceCoverage& source,
                      const GcovVersion& version) {
  GcovPair pair{{version, source.stamp, "/", {path}}, {version, source.stamp, 0, source.runs}};
  const SourceCoverage::Functions stand_in = {{{0, std::string(file_name(path))}, {}}};
  for (const auto& [start_line, numbers] : source.lines_by_function()) {
    FunctionLines lines;
    for (const uint32_t number : numbers) lines[number] = source.lines.at(number);
    const auto group = source.functions_on(start_line);
    append_functions(
        pair,
        group.empty() ? SourceCoverage::FunctionRange{stand_in.begin(), stand_in.end()} : group,
        std::move(lines));
  }
  return pair;
}

}  // namespace sprof
