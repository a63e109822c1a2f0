#include "coverage/coverage_blocks.hpp"

#include <algorithm>

#include "probes/plan/function_decoder.hpp"

namespace sprof {
namespace {

// An instruction, with its line and the ways in which control reaches it.
struct PlacedInstruction {
  Instruction instruction;
  std::optional<SourcePosition> line;
  std::vector<SourcePosition> statements;  // That begin here.
  bool starts_block = false;
  bool is_jumped_to = false;
  bool is_jumped_to_from_other_line = false;
  uint32_t block = 0;
};

std::vector<PlacedInstruction> decode_steps(Binary& binary, ElfRange range) {
  std::vector<PlacedInstruction> steps;
  for (const Step& step : decode_function(binary, range, range.end).steps) steps.push_back({step});
  return steps;
}

PlacedInstruction* step_at(std::span<PlacedInstruction> steps, ElfAddress address) {
  const auto found = std::partition_point(
      steps.begin(), steps.end(),
      [&](const PlacedInstruction& step) { return step.instruction.address < address; });
  return found != steps.end() && found->instruction.address == address ? &*found : nullptr;
}

PlacedInstruction* jump_target(std::span<PlacedInstruction> steps, const PlacedInstruction& step) {
  return step.instruction.is_direct_jump() ? step_at(steps, step.instruction.target) : nullptr;
}

bool place_statement(std::span<PlacedInstruction> steps, const LineTable::Statement& statement) {
  PlacedInstruction* step = step_at(steps, statement.range.start);
  if (step == nullptr) return false;
  const SourcePosition position{statement.file, statement.line};
  step->statements.push_back(position);
  for (; step <= &steps.back() && step->instruction.address < statement.range.end; ++step) {
    step->line = position;
  }
  return true;
}

void mark_entrances(std::span<PlacedInstruction> steps, std::span<const ElfAddress> addresses) {
  auto address = std::lower_bound(addresses.begin(), addresses.end(), steps[0].instruction.address);
  for (; address != addresses.end() && *address < steps.back().instruction.end(); ++address) {
    if (PlacedInstruction* step = step_at(steps, *address)) step->starts_block = true;
  }
}

void mark_transfers(std::span<PlacedInstruction> steps) {
  bool follows_transfer = true;
  for (PlacedInstruction& step : steps) {
    step.starts_block |= std::exchange(follows_transfer, step.instruction.flow != Flow::Next);
    PlacedInstruction* target = jump_target(steps, step);
    if (target == nullptr) continue;
    target->starts_block = target->is_jumped_to = true;
    target->is_jumped_to_from_other_line |= step.line != target->line;
  }
}

// Code without a position of its own, such as a landing pad, silently takes that of the code before
// it. So a block in the middle of a row is on that line only if it is reached from there.
bool continues_line(const PlacedInstruction& step, const PlacedInstruction* previous) {
  if (!step.line || !step.statements.empty() || step.is_jumped_to_from_other_line) return false;
  return step.is_jumped_to || (previous != nullptr && previous->instruction.continues());
}

std::vector<CodeBlock> group_steps(std::span<PlacedInstruction> steps, bool is_optimised,
                                   bool is_entered_anywhere) {
  std::vector<CodeBlock> blocks;
  const PlacedInstruction* previous = nullptr;
  bool is_ending_call = false;
  for (PlacedInstruction& step : steps) {
    const Instruction& instruction = step.instruction;
    if (step.starts_block || (!step.statements.empty() && (is_optimised || is_entered_anywhere))) {
      CodeBlock& block = blocks.emplace_back(CodeBlock{instruction.address});
      block.is_entered_alone = step.starts_block || is_entered_anywhere;
      block.may_join_previous = !step.starts_block && !is_optimised;
      if (continues_line(step, previous)) block.lines.push_back(*step.line);
      is_ending_call = previous != nullptr && previous->instruction.is_call() && !step.is_jumped_to;
    }
    CodeBlock& block = blocks.back();
    // Taking the result and popping the arguments is still part of a call.
    if (!step.statements.empty() && std::exchange(is_ending_call, false)) block.lines.clear();
    block.lines.insert(block.lines.end(), step.statements.begin(), step.statements.end());
    block.last = instruction.address;
    block.branch_line = step.line;
    block.exit = instruction.leaves_return_address() ? Flow::Call : instruction.flow;
    step.block = static_cast<uint32_t>(blocks.size() - 1);
    previous = &step;
  }
  for (const PlacedInstruction& step : steps) {
    if (const PlacedInstruction* target = jump_target(steps, step)) {
      blocks[step.block].target = target->block;
    }
  }
  return blocks;
}

}  // namespace

BlockSplitter::BlockSplitter(Binary& binary) : binary_(binary) {
  for (const FunctionSymbol& function : binary.functions()) {
    if (!function.is_cold_part()) continue;
    for (const PlacedInstruction& step : decode_steps(binary, function.range)) {
      if (step.instruction.is_direct_jump()) {
        returns_from_cold_parts_.push_back(step.instruction.target);
      }
    }
  }
  std::sort(returns_from_cold_parts_.begin(), returns_from_cold_parts_.end());
}

CodeBlocks BlockSplitter::split(const FunctionSymbol& function,
                                std::span<const LineTable::Statement> statements) {
  std::vector<PlacedInstruction> steps = decode_steps(binary_, function.range);
  CodeBlocks result;
  for (const LineTable::Statement& statement : statements) {
    if (!place_statement(steps, statement)) result.misplaced.push_back(statement);
  }
  if (steps.empty()) return result;
  mark_entrances(steps, binary_.landing_pads(function.range));
  mark_entrances(steps, returns_from_cold_parts_);
  mark_transfers(steps);

  const auto jumps_by_table = [](const PlacedInstruction& s) {
    return s.instruction.flow == Flow::IndirectJump;
  };
  const auto has_many_statements = [](const PlacedInstruction& step) {
    return step.statements.size() > 2;
  };
  const bool is_optimised = std::any_of(steps.begin(), steps.end(), has_many_statements) ||
                            !starts_with_frame_setup(abi_of_word_size(binary_.word_size()),
                                                     binary_.bytes_at(function.range.start));
  result.blocks = group_steps(
      steps, is_optimised,
      function.is_cold_part() || std::any_of(steps.begin(), steps.end(), jumps_by_table));
  return result;
}

}  // namespace sprof
