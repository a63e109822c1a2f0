#include <algorithm>
#include <unordered_map>

#include "formats/gcov/gcov_pair.hpp"

namespace sprof {
namespace {

// What flows into a block flows out of it, which settles the arcs of the spanning tree from its
// leaves inwards. The entry and the exit count as one block.
//
// That fails around clang's fork and exec, which it counts without the fake arcs that gcc adds.
// There the answer depends on the order, so this gives llvm-cov's: the lowest block of each tree is
// its root, and a count that comes out negative changes sign.
void solve_tree(const GcovNotes::Function& function, uint32_t exit, bool is_from_clang,
                std::vector<uint64_t>& counts) {
  struct Node {
    uint64_t surplus = 0;  // Inflow less outflow, over the known arcs.
    size_t unknown = 0;
    size_t unknown_sum = 0;  // Of their indexes: with one left, its index.
  };
  std::vector<Node> nodes(function.block_count);
  const auto node_of = [&](uint32_t block) -> Node& { return nodes[block == exit ? 0 : block]; };
  for (size_t index = 0; index < function.arcs.size(); ++index) {
    const GcovNotes::Arc& arc = function.arcs[index];
    node_of(arc.to).surplus += counts[index];
    node_of(arc.from).surplus -= counts[index];
    if (!arc.is_on_tree) continue;
    for (Node* node : {&node_of(arc.from), &node_of(arc.to)}) {
      ++node->unknown;
      node->unknown_sum += index;
    }
  }
  // From the highest block down, and never on to a lower one, which has its own turn.
  for (size_t start = nodes.size(); start-- > 1;) {
    for (Node* leaf = &nodes[start]; leaf->unknown == 1 && leaf >= &nodes[start];) {
      const size_t index = leaf->unknown_sum;
      const GcovNotes::Arc& arc = function.arcs[index];
      const bool leads_out = leaf == &node_of(arc.from);
      counts[index] = leads_out ? leaf->surplus : -leaf->surplus;
      if (is_from_clang && static_cast<int64_t>(counts[index]) < 0) counts[index] = -counts[index];
      Node& other = node_of(leads_out ? arc.to : arc.from);
      other.surplus += leads_out ? counts[index] : -counts[index];
      other.unknown_sum -= index;
      --other.unknown;
      leaf->unknown = 0;
      leaf = &other;
    }
  }
}

std::vector<uint64_t> arc_counts(const GcovNotes& notes, const GcovNotes::Function& function,
                                 const GcovData::Function* data) {
  std::vector<uint64_t> counts(function.arcs.size());
  if (data == nullptr) return counts;
  const auto is_counted = [](const GcovNotes::Arc& arc) { return !arc.is_on_tree; };
  if (data->id != function.id ||
      std::ssize(data->counters) !=
          std::count_if(function.arcs.begin(), function.arcs.end(), is_counted)) {
    throw Error("its counters for {} do not fit the gcno file", function.name);
  }
  auto counter = data->counters.begin();
  for (size_t index = 0; index < counts.size(); ++index) {
    if (is_counted(function.arcs[index])) counts[index] = *counter++;
  }
  const auto is_fake = [](const GcovNotes::Arc& arc) { return arc.is_fake; };
  const bool is_from_clang = notes.version.is_clangs() &&
                             std::none_of(function.arcs.begin(), function.arcs.end(), is_fake);
  solve_tree(function, notes.exit_block(function), is_from_clang, counts);
  return counts;
}

// An arc can come out negative: after a fork, in a snapshot of running code, or when threads race.
uint64_t at_least_zero(uint64_t count) {
  return static_cast<int64_t>(count) < 0 ? 0 : count;
}

FlowGraph flow_graph(const GcovNotes::Function& function, const std::vector<uint64_t>& counts) {
  FlowGraph graph;
  graph.blocks.resize(function.block_count);
  for (size_t index = 0; index < counts.size(); ++index) {
    const GcovNotes::Arc& arc = function.arcs[index];
    graph.blocks[arc.to].count += counts[index];
    if (arc.from == 0) graph.blocks[0].count += counts[index];
    if (arc.is_fake) continue;
    graph.blocks[arc.from].exits.push_back({arc.to, at_least_zero(counts[index])});
  }
  for (FlowGraph::Block& block : graph.blocks) block.count = at_least_zero(block.count);
  for (const auto& [block, positions] : function.lines) {
    std::vector<SourcePosition>& lines = graph.blocks[block].lines = positions;
    std::sort(lines.begin(), lines.end());
  }
  return graph;
}

void add_function(const GcovNotes::Function& function, const FlowGraph& graph, BlockOwner owner,
                  std::vector<SourceCoverage>& sources) {
  std::map<SourcePosition, LineCoverage> lines;
  for (const auto& [position, count] : count_lines(graph, owner)) lines[position].count = count;
  for (const FlowGraph::Block& block : graph.blocks) {
    if (block.lines.empty() || block.exits.size() < 2) continue;
    for (const auto& arc : block.exits) lines[block.lines.back()].branches.push_back(arc.count);
  }
  uint32_t end_line = std::max(function.end_line, function.start.line);
  for (const auto& [position, line] : lines) {
    sources[position.file].add_line(position.line, line);
    if (position.file == function.start.file) end_line = std::max(end_line, position.line);
  }
  sources[function.start.file].add_function(
      {function.start.line, function.name},
      {end_line, graph.blocks[0].count, function.id.graph_checksum, function.id.line_checksum});
}

}  // namespace

bool is_from_compiler(const GcovNotes& notes) {
  return notes.functions.empty() ||
         std::any_of(notes.functions.begin(), notes.functions.end(), [](const auto& function) {
           return std::any_of(function.arcs.begin(), function.arcs.end(),
                              [](const GcovNotes::Arc& arc) { return arc.is_on_tree; });
         });
}

Coverage from_gcov_pair(const GcovPair& pair) {
  const GcovNotes& notes = pair.notes;
  if (pair.data.stamp != notes.stamp) throw Error("its gcno file is of another build");
  std::unordered_map<uint32_t, const GcovData::Function*> data;
  for (const GcovData::Function& function : pair.data.functions) {
    if (function.is_present) data[function.id.number] = &function;
  }
  const BlockOwner owner =
      notes.version.is_clangs() ? BlockOwner::EveryLine : BlockOwner::HighestLine;
  std::vector<SourceCoverage> sources(notes.files.size());
  for (const GcovNotes::Function& function : notes.functions) {
    const auto counters = data.extract(function.id.number);
    if (function.is_artificial) continue;
    const auto counts = arc_counts(notes, function, counters ? counters.mapped() : nullptr);
    FlowGraph graph = flow_graph(function, counts);
    // gcov still takes the last block for the exit, though gcc has long put code there.
    graph.blocks.back().speaks_for_lines = owner == BlockOwner::EveryLine;
    add_function(function, graph, owner, sources);
  }
  if (!data.empty()) throw Error("it counts functions that the gcno file lacks");

  Coverage coverage;
  for (size_t file = 0; file < sources.size(); ++file) {
    if (sources[file].lines.empty() && sources[file].functions.empty()) continue;
    sources[file].runs = pair.data.runs;
    sources[file].stamp = notes.stamp;
    const std::string& name = notes.files[file];
    const bool stands_alone = name.starts_with('/') || notes.directory.size() <= 1;
    coverage[stands_alone ? name : notes.directory + "/" + name].add(sources[file]);
  }
  return coverage;
}

}  // namespace sprof
