#include "probes/plan/code_analysis.hpp"

#include <fmt/core.h>

#include "arch/x86/dwarf_registers.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "probes/plan/function_decoder.hpp"
#include "probes/plan/reachability.hpp"

namespace sprof {
namespace {

constexpr uint64_t kShortJumpReach = 130;
constexpr uint64_t kFunctionAlignment = 16;

}  // namespace

bool is_frameless_at(Binary& binary, ElfAddress address) {
  const auto row = binary.cfi_row_at(address);
  const Abi abi = abi_of_word_size(binary.word_size());
  return !row || (!row->cfa_expression && row->cfa_register == DwarfRegisters::sp_number(abi) &&
                  row->cfa_offset == word_size(abi));
}

bool is_cold_part(Binary& binary, const FunctionSymbol& symbol) {
  return symbol.is_cold_part() ||
         (symbol.is_unnamed && !is_frameless_at(binary, symbol.range.start));
}

CodeAnalysis::CodeAnalysis(Binary& binary, std::span<const ElfAddress> wanted)
    : binary_(binary), abi_(abi_of_word_size(binary.word_size())) {
  binary.preserve_names();
  list_units();
  if (units_.empty()) return;
  has_fixed_address_ = binary.span().start.value != 0;

  // A short jump may have to land in a neighbour.
  std::vector<bool> is_wanted(units_.size());
  for (const ElfAddress address : wanted) {
    for (Unit& unit : units_near(address)) is_wanted[size_t(&unit - units_.data())] = true;
  }
  // Whole functions go first, so that they get to claim their fragments.
  Progress progress(fmt::format("decoding {}", file_name(binary.path())), units_.size());
  for (const bool takes_fragments : {false, true}) {
    for (size_t index = 0; index < units_.size(); ++index) {
      if (!takes_fragments) progress.step();
      Unit& unit = units_[index];
      if (!is_wanted[index] || unit.routine != nullptr) continue;
      if (takes_fragments || !is_fragment(unit)) build_routine(unit);
    }
  }
  list_evident_tables();
  for (Routine& routine : routines_) follow_references(routine);
  follow_references_of_others();
  follow_stored_addresses();
  for (Routine& routine : routines_) find_reachable_steps(routine, binary_);
}

void CodeAnalysis::list_units() {
  for (const FunctionSymbol& symbol : binary_.functions()) {
    const ElfRange range = symbol.range;
    if (range.size() == 0 || binary_.bytes_at(range.start).size() < range.size()) continue;
    if (!units_.empty() && range.start < units_.back().symbol->range.end) continue;
    if (!units_.empty()) units_.back().end = range.start;
    units_.push_back({&symbol, range.end + (-range.end.value % kFunctionAlignment)});
  }
  if (!units_.empty()) code_ = {units_.front().symbol->range.start, units_.back().end};
}

CodeAnalysis::Unit* CodeAnalysis::unit_at(ElfAddress address) {
  if (!code_.contains(address)) return nullptr;
  // Most references stay within their function.
  if (latest_unit_ == nullptr ||
      !ElfRange{latest_unit_->symbol->range.start, latest_unit_->end}.contains(address)) {
    latest_unit_ = &*std::partition_point(units_.begin(), units_.end(),
                                          [&](const Unit& unit) { return unit.end <= address; });
  }
  return latest_unit_;
}

std::span<CodeAnalysis::Unit> CodeAnalysis::units_near(ElfAddress address) {
  Unit* first = unit_at(address);
  if (first == nullptr) return {};
  const ElfRange own{first->symbol->range.start, first->end};
  Unit* last = first;
  while (first != &units_.front() && first[-1].end + kShortJumpReach > own.start) --first;
  while (last != &units_.back() && last->end < own.end + kShortJumpReach) ++last;
  return {first, last + 1};
}

std::vector<Routine*> CodeAnalysis::routines_near(ElfAddress address) {
  std::vector<Routine*> found;
  for (const Unit& unit : units_near(address)) {
    if (unit.routine != nullptr) found.push_back(unit.routine);
  }
  return found;
}

Routine* CodeAnalysis::routine_at(ElfAddress address) {
  const Unit* unit = unit_at(address);
  return unit != nullptr ? unit->routine : nullptr;
}

Step* CodeAnalysis::step_starting(ElfAddress address) {
  Routine* routine = routine_at(address);
  return routine != nullptr ? routine->step_starting(address) : nullptr;
}

bool CodeAnalysis::is_fragment(const Unit& unit) {
  return is_cold_part(binary_, *unit.symbol) ||
         unit.symbol->name.find(".part.") != std::string::npos;
}

void CodeAnalysis::build_routine(Unit& first) {
  Routine& routine = routines_.emplace_back();
  append_unit(routine, first);
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    const Step step = routine.steps[index];
    if (!step.has_direct_target() || first.symbol->range.contains(step.target)) continue;
    Unit* other = unit_at(step.target);
    if (other == nullptr || other->routine != nullptr) continue;
    const bool is_kin = other->symbol->original == first.symbol->original;
    if ((is_kin || step.is_direct_jump()) && is_fragment(*other) &&
        (is_kin || is_cold_part(binary_, *other->symbol))) {
      append_unit(routine, *other);
    }
  }
  if (routine.parts.size() == 1) return;
  std::sort(routine.steps.begin(), routine.steps.end(),
            [](const Step& left, const Step& right) { return left.address < right.address; });
}

void CodeAnalysis::append_unit(Routine& routine, Unit& unit) {
  const ElfRange body = unit.symbol->range;
  const bool is_entered = routine.parts.empty() || !is_cold_part(binary_, *unit.symbol);
  unit.routine = &routine;
  routine.parts.push_back(body);
  const DecodedFunction decoded = decode_function(binary_, body, unit.end);
  routine.steps.reserve(routine.steps.size() + decoded.steps.size());
  for (const Step& step : decoded.steps) {
    routine.steps.emplace_back(step).is_entrance = step.address == body.start && is_entered;
    routine.has_indirect_jump |= step.flow == Flow::IndirectJump;
  }
  routine.is_undecodable |= !decoded.is_complete;
}

}  // namespace sprof
