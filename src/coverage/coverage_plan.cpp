#include "coverage/coverage_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace sprof {
namespace {

bool was_refused(const PointResults& results, ElfAddress address) {
  const auto found =
      std::partition_point(results.refused.begin(), results.refused.end(),
                           [&](const auto& point) { return point.address < address; });
  return found != results.refused.end() && found->address == address;
}

const BranchCount* branch_at(const PointResults& results, ElfAddress address) {
  const auto found =
      std::partition_point(results.branches.begin(), results.branches.end(),
                           [&](const auto& branch) { return branch.address < address; });
  return found != results.branches.end() && found->address == address ? &*found : nullptr;
}

FunctionKey key_of(const LineTable::Function& function) {
  constexpr size_t kMostTwinsNamed = 7;
  FunctionKey key{function.start_line, function.name};
  for (size_t index = 0; index < std::min(function.twins.size(), kMostTwinsNamed + 1); ++index) {
    key.name.append(kMergedNameSeparator)
        .append(index < kMostTwinsNamed ? function.twins[index] : "...");
  }
  return key;
}

}  // namespace

void MeasuredSource::mark_unreliable(uint32_t line) {
  coverage.lines.try_emplace(line);
  unreliable_lines.push_back(line);
}

void MeasuredSource::mark_unreliable(const FunctionKey& function, uint32_t end_line) {
  coverage.add_function(function, {end_line});
  unreliable_functions.push_back(function);
}

CoveragePlan::CoveragePlan(Binary& binary, LineTable table, bool with_counts)
    : table_(std::move(table)), request_{with_counts} {
  std::optional<BlockSplitter> splitter;
  if (with_counts && !table_.statements.empty()) splitter.emplace(binary);
  for (std::span<const LineTable::Statement> rest = table_.statements; !rest.empty();) {
    const FunctionSymbol* function =
        with_counts ? binary.function_at(rest[0].range.start) : nullptr;
    size_t taken = 1;
    if (function == nullptr) {
      add_line_point(rest[0]);
    } else {
      while (taken < rest.size() && function->range.contains(rest[taken].range.start)) ++taken;
      plan_routine(splitter->split(*function, rest.first(taken)));
    }
    rest = rest.subspan(taken);
  }
  for (const LineTable::Function& function : table_.functions) {
    std::vector<ElfAddress>& points =
        function.is_inlined ? request_.instructions : request_.entries;
    function_points_.push_back(points.size());
    if (function.entry.value != 0) points.push_back(function.entry);
  }
}

size_t CoveragePlan::add_point(ElfAddress address) {
  std::vector<ElfAddress>& points = request_.instructions;
  if (points.empty() || points.back() != address) points.push_back(address);
  return points.size() - 1;
}

void CoveragePlan::add_line_point(const LineTable::Statement& statement) {
  line_points_.push_back({{statement.file, statement.line}, add_point(statement.range.start)});
}

void CoveragePlan::plan_routine(CodeBlocks routine) {
  for (const LineTable::Statement& statement : routine.misplaced) add_line_point(statement);
  for (CodeBlock& block : routine.blocks) {
    block.point =
        block.is_entered_alone ? add_point(block.start) : request_.instructions.size() - 1;
  }
  routines_.push_back(std::move(routine.blocks));
}

FlowGraph CoveragePlan::flow_of(const Routine& routine, const PointResults& results) const {
  FlowGraph graph;
  std::vector<uint32_t> node_of;
  for (const CodeBlock& block : routine) {
    const uint64_t count = results.instructions[block.point];
    if (!block.may_join_previous || graph.blocks.back().count != count) {
      graph.blocks.push_back({count});
    }
    node_of.push_back(static_cast<uint32_t>(graph.blocks.size() - 1));
    if (was_refused(results, request_.instructions[block.point])) continue;
    std::vector<SourcePosition>& lines = graph.blocks.back().lines;
    lines.insert(lines.end(), block.lines.begin(), block.lines.end());
  }

  std::vector<uint64_t> arrivals(graph.blocks.size());
  const auto connect = [&](size_t from, std::optional<size_t> to, uint64_t count) {
    if (!to || *to >= routine.size()) return;
    if (routine[*to].may_join_previous && node_of[*to] == node_of[from]) return;
    graph.blocks[node_of[from]].exits.push_back({node_of[*to], count});
    arrivals[node_of[*to]] += count;
  };
  for (size_t index = 0; index < routine.size(); ++index) {
    const CodeBlock& block = routine[index];
    const uint64_t count = results.instructions[block.point];
    if (block.exit == Flow::Next) connect(index, index + 1, count);
    if (block.exit == Flow::Jump) connect(index, block.target, count);
    if (const BranchCount* branch = branch_at(results, block.last)) {
      connect(index, index + 1, branch->not_taken);
      connect(index, block.target, branch->taken);
    }
  }
  // A call returned as often as the next block ran without being jumped to.
  for (size_t index = 0; index + 1 < routine.size(); ++index) {
    if (routine[index].exit != Flow::Call) continue;
    const uint64_t next = results.instructions[routine[index + 1].point];
    const uint64_t returns = next - std::min(next, arrivals[node_of[index + 1]]);
    connect(index, index + 1, std::min(returns, results.instructions[routine[index].point]));
  }
  return graph;
}

void CoveragePlan::add_routine(const Routine& routine, const PointResults& results,
                               std::vector<MeasuredSource>& sources) const {
  std::map<SourcePosition, LineCoverage> lines;
  for (const auto& [position, count] :
       count_lines(flow_of(routine, results), BlockOwner::HighestLine)) {
    lines[position].count = count;
  }
  for (const CodeBlock& block : routine) {
    if (was_refused(results, request_.instructions[block.point])) {
      for (const SourcePosition position : block.lines)
        sources[position.file].mark_unreliable(position.line);
    }
    const BranchCount* branch = branch_at(results, block.last);
    const auto line = block.branch_line ? lines.find(*block.branch_line) : lines.end();
    if (branch == nullptr || line == lines.end()) continue;
    line->second.branches.push_back(branch->not_taken);
    line->second.branches.push_back(branch->taken);
  }
  for (const auto& [position, line] : lines) {
    sources[position.file].coverage.add_line(position.line, line);
  }
}

bool CoveragePlan::was_probed(const PointResults& results) const {
  return results.instructions.size() == request_.instructions.size() &&
         results.entries.size() == request_.entries.size();
}

std::vector<MeasuredSource> CoveragePlan::interpret(const PointResults& results) const {
  std::vector<MeasuredSource> sources(table_.files.size());
  const auto mark_lines = [&](const std::vector<LineTable::Statement>& statements) {
    for (const auto& statement : statements)
      sources[statement.file].mark_unreliable(statement.line);
  };
  const auto mark_function = [&](const LineTable::Function& function) {
    sources[function.file].mark_unreliable(key_of(function), function.end_line);
  };
  mark_lines(table_.folded_statements);
  std::for_each(table_.folded_functions.begin(), table_.folded_functions.end(), mark_function);
  if (!was_probed(results)) {
    mark_lines(table_.statements);
    std::for_each(table_.functions.begin(), table_.functions.end(), mark_function);
    return sources;
  }

  for (const Routine& routine : routines_) add_routine(routine, results, sources);
  for (const auto& [position, point] : line_points_) {
    MeasuredSource& source = sources[position.file];
    if (was_refused(results, request_.instructions[point])) source.mark_unreliable(position.line);
    auto& lines = source.coverage.lines;
    uint64_t& count = lines.try_emplace(lines.end(), position.line)->second.count;
    count = std::max(count, results.instructions[point]);
  }
  for (size_t index = 0; index < table_.functions.size(); ++index) {
    const LineTable::Function& function = table_.functions[index];
    if (was_refused(results, function.entry)) mark_function(function);
    const std::vector<uint64_t>& counts =
        function.is_inlined ? results.instructions : results.entries;
    const uint64_t calls = function.entry.value != 0 ? counts[function_points_[index]] : 0;
    sources[function.file].coverage.add_function(key_of(function), {function.end_line, calls});
  }
  return sources;
}

std::string CoveragePlan::describe(ElfAddress point) const {
  const auto after = std::partition_point(table_.statements.begin(), table_.statements.end(),
                                          [&](const auto& s) { return s.range.start <= point; });
  if (after == table_.statements.begin() || std::prev(after)->range.end < point) return "";
  return fmt::format(" ({}:{})", table_.files[std::prev(after)->file].path, std::prev(after)->line);
}

}  // namespace sprof
