// CodeAnalysis: finding every way into the routines, and what of them is read as data.
#include <cstring>
#include <unordered_set>
#include <utility>

#include "probes/plan/code_analysis.hpp"

namespace sprof {
namespace {

template <typename Value>
Value value_at(std::span<const uint8_t> bytes, size_t offset) {
  Value value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

ElfAddress plus_signed(ElfAddress base, uint32_t distance) {
  return base + static_cast<uint64_t>(static_cast<int32_t>(distance));
}

std::span<const uint8_t> bytes_in(const Binary& binary, ElfRange range) {
  const auto bytes = binary.bytes_at(range.start);
  return bytes.first(std::min<size_t>(bytes.size(), range.size()));
}

// Such a call returns a result, not its own address: what does that never begins with a push.
bool follows_ordinary_call(const Binary& binary, std::span<const Step> steps, size_t index) {
  constexpr uint8_t kPushRegister = 0x50;
  const Step& call = steps[index - (steps[index - 1].flow == Flow::Call ? 1 : 2)];
  const auto callee = binary.bytes_at(call.target);
  return binary.is_in_plt(call.target) ||
         (call.target != call.end() && !callee.empty() && (callee[0] & 0xf8) == kPushRegister);
}

// Whether the first entries at `table`, as offsets from `base`, all lead to the routine's steps. No
// compiler makes a jump table of fewer.
bool holds_cases_of(const Routine& routine, std::span<const uint8_t> table, ElfAddress base) {
  constexpr size_t kFewestCases = 4;
  if (table.size() < 4 * kFewestCases) return false;
  for (size_t index = 0; index < kFewestCases; ++index) {
    const ElfAddress target = plus_signed(base, value_at<uint32_t>(table, 4 * index));
    const Step* step = routine.step_at(target);
    if (step == nullptr || step->address != target) return false;
  }
  return true;
}

}  // namespace

std::optional<ElfAddress> computed_base(std::span<const Step> steps, size_t index) {
  if (!steps[index].is_add || steps[index].immediate == 0) return std::nullopt;
  for (size_t back = 1; back <= 2 && back <= index; ++back) {
    const Step& call = steps[index - back];
    if (call.flow == Flow::Call) return plus_signed(call.end(), steps[index].immediate);
  }
  return std::nullopt;
}

void CodeAnalysis::follow_references(Routine& routine) {
  const auto& functions = binary_.functions();
  for (const ElfRange part : routine.parts) {
    auto inner = std::partition_point(functions.begin(), functions.end(),
                                      [&](const auto& f) { return f.range.start <= part.start; });
    for (; inner != functions.end() && inner->range.start < part.end; ++inner) {
      if (Step* step = step_starting(inner->range.start)) step->is_entrance = true;
    }
    for (const ElfAddress pad : binary_.landing_pads(part)) {
      if (Step* step = step_starting(pad)) step->is_entrance = true;
    }
  }
  for (const Step& step : routine.steps) follow_reference(step, &routine);
  if (routine.has_indirect_jump) follow_tables(routine);
}

void CodeAnalysis::follow_references_of_others() {
  std::vector<bool> analysed(code_.size());
  for (const Unit& unit : units_) {
    if (unit.routine == nullptr) continue;
    const ElfAddress start = unit.symbol->range.start;
    // A function's first byte is an entrance anyway, and its many callers need no decoding.
    const Step* first = unit.routine->step_at(start);
    const uint64_t skipped = first != nullptr && first->is_entrance ? 1 : 0;
    std::fill(analysed.begin() + ptrdiff_t(start - code_.start + skipped),
              analysed.begin() + ptrdiff_t(unit.end - code_.start), true);
  }
  for (Unit& unit : units_) {
    ElfRange range{unit.symbol->range.start, unit.end};
    if (unit.routine != nullptr) {
      // Only what lies beyond its instructions is left.
      const std::vector<Step>& steps = unit.routine->steps;
      const auto after = std::partition_point(
          steps.begin(), steps.end(), [&](const Step& step) { return step.address < range.end; });
      if (after != steps.begin()) range.start = std::max(range.start, std::prev(after)->end());
      if (range.start >= range.end) continue;
    }
    const auto near = units_near(range.start);
    if (std::none_of(near.begin(), near.end(), [](const Unit& u) { return u.routine; }) &&
        !may_refer_to_routines(range, analysed)) {
      continue;
    }
    const auto bytes = bytes_in(binary_, range);
    for (size_t offset = 0; offset < bytes.size();) {
      const auto found = decode_instruction(abi_, range.start + offset, bytes.subspan(offset));
      if (found) follow_reference(*found, nullptr);
      offset += found ? found->length : 1U;
    }
  }
}

// Far quicker than decoding: do any four bytes, taken as a displacement or an address, lead there?
bool CodeAnalysis::may_refer_to_routines(ElfRange range, const std::vector<bool>& analysed) const {
  const auto is_analysed = [&](ElfAddress address) {
    return address - code_.start < analysed.size() && analysed[address - code_.start];
  };
  const auto bytes = bytes_in(binary_, range);
  for (size_t end = 4; end <= bytes.size(); ++end) {
    const auto value = value_at<uint32_t>(bytes, end - 4);
    if (is_analysed(plus_signed(range.start + end, value))) return true;
    if (has_fixed_address_ && is_analysed(ElfAddress(value))) return true;
  }
  return false;
}

void CodeAnalysis::follow_reference(const Instruction& from, const Routine* owner) {
  if (from.rip_offset != 0) follow_operand(from, from.target, true);
  if (has_fixed_address_) {
    note_address_taken(ElfAddress(from.immediate), false);
    follow_operand(from, ElfAddress(from.displacement), false);
  }
  Routine* routine = from.has_direct_target() ? routine_at(from.target) : nullptr;
  if (routine == nullptr) return;
  Step* step = routine->step_starting(from.target);
  if (step == nullptr) {
    follow_foreign_jump(from, *routine);
  } else if (routine == owner && from.is_direct_jump() && from.is_movable) {
    step->is_branch_target = true;
  } else {
    step->is_entrance = true;
  }
  // Assembly calls over data in order to learn its address, and then never returns.
  if (routine == owner && from.flow == Flow::Call && from.target > from.end() &&
      unit_at(from.address)->symbol->range.contains(from.target) &&
      !pc_thunk_register(abi_, binary_.bytes_at(from.target))) {
    routine->is_undecodable = true;
    if (Step* next = routine->step_starting(from.end())) next->may_be_data = true;
  }
}

// One that leads to no instruction that we know. Hopping over a prefix is an idiom; anything else
// means that we have lost the thread, unless the jump itself is only data between functions.
void CodeAnalysis::follow_foreign_jump(const Instruction& from, Routine& routine) {
  Step* step = routine.step_at(from.target);
  if (step != nullptr) {
    step->is_split = true;
    const auto rest = decode_instruction(abi_, from.target, binary_.bytes_at(from.target));
    const bool is_hop = from.target - step->address == 1 && rest && rest->end() == step->end() &&
                        rest->flow == step->flow;
    if (is_hop) return;
  } else if (!routine.contains(from.target)) {
    return;
  }
  routine.is_opaque = true;
  if (!unit_at(from.address)->symbol->range.contains(from.address)) return;
  routine.is_undecodable = true;
  if (step != nullptr) step->may_be_data = true;
}

void CodeAnalysis::follow_operand(const Instruction& from, ElfAddress address, bool is_certain) {
  note_address_taken(address, is_certain);
  if (routine_at(address) == nullptr) return;
  note_read({address, address + memory_operand_size(abi_, binary_.bytes_at(from.address))});
}

void CodeAnalysis::note_read(ElfRange data) {
  for (ElfAddress at = data.start; at < data.end; at = at + 1) {
    Routine* routine = routine_at(at);
    Step* step = routine != nullptr ? routine->step_at(at) : nullptr;
    if (step == nullptr) continue;
    step->is_read = true;
    step->is_movable = false;
    // With both data and computed jumps in a function, nothing tells its code from its data.
    routine->is_undecodable |= routine->has_indirect_jump && routine->contains(at);
  }
}

// An address inside a function may be that of data, or a base for computing others.
void CodeAnalysis::note_address_taken(ElfAddress address, bool is_certain) {
  const Unit* unit = unit_at(address);
  if (unit == nullptr || unit->routine == nullptr) return;
  Step* step = unit->routine->step_starting(address);
  if (address == unit->symbol->range.start || !unit->routine->contains(address)) {
    if (step != nullptr) step->is_entrance = true;
  } else if (step != nullptr || is_certain) {
    unit->routine->is_opaque = true;
  }
}

void CodeAnalysis::list_evident_tables() {
  for (const Routine& routine : routines_) {
    if (!routine.has_indirect_jump) continue;
    for (const Step& step : routine.steps) {
      if (step.is_lea && step.rip_offset != 0 &&
          holds_cases_of(routine, binary_.bytes_at(step.target), step.target)) {
        evident_tables_.insert(step.target);
      }
    }
  }
}

// Every address that the routine forms is tried as a table of offsets. A wrong guess costs room for
// jumps, or at worst has a probe refused.
void CodeAnalysis::follow_tables(Routine& routine) {
  std::unordered_set<ElfAddress> bases;
  for (size_t index = 0; index < routine.steps.size(); ++index) {
    const Step& step = routine.steps[index];
    if (step.is_lea && step.rip_offset != 0) bases.insert(step.target);
    const auto base = abi_ == Abi::I386 ? computed_base(routine.steps, index) : std::nullopt;
    if (base && !follows_ordinary_call(binary_, routine.steps, index)) bases.insert(*base);
  }
  for (const ElfAddress base : bases) {
    follow_relative_table(routine, base, base);
    if (abi_ != Abi::I386) continue;
    for (const Step& step : routine.steps) {
      const uint32_t constant = step.displacement != 0 ? step.displacement : step.immediate;
      const ElfAddress address = plus_signed(base, constant);
      follow_relative_table(routine, address, base);
      if (step.is_lea && routine.contains(address)) note_address_taken(address, false);
    }
  }
}

void CodeAnalysis::follow_relative_table(Routine& routine, ElfAddress table, ElfAddress base) {
  // Nothing says where a table ends, and some of its cases may lie in a cold part.
  constexpr int kMostForeignCases = 64;
  const auto bytes = binary_.bytes_at(table);
  int foreign_cases = 0;
  ElfAddress previous;
  for (size_t offset = 0; offset + 4 <= bytes.size() && foreign_cases < kMostForeignCases;
       offset += 4) {
    const bool begins_next_table = offset != 0 && evident_tables_.contains(table + offset) &&
                                   !holds_cases_of(routine, bytes.subspan(offset), base);
    const ElfAddress target = plus_signed(base, value_at<uint32_t>(bytes, offset));
    if (begins_next_table || !code_.contains(target)) return;
    if (routine.contains(target)) note_read({table + offset, table + offset + 4});
    if (std::exchange(previous, target) == target) continue;
    if (Step* step = step_starting(target)) step->is_entrance = true;
    foreign_cases = routine.contains(target) ? 0 : foreign_cases + 1;
  }
}

// Absolute jump tables and tables of labels. Where the loader fills them in, the relocations hold
// the addresses instead, and those are loaded too.
void CodeAnalysis::follow_stored_addresses() {
  // The kernel knows a restartable sequence by a stored address, so its code must stay there.
  const bool has_sequences = binary_.has_section("__rseq_cs");
  if (!has_sequences &&
      std::none_of(routines_.begin(), routines_.end(),
                   [](const Routine& routine) { return routine.has_indirect_jump; })) {
    return;
  }
  const unsigned word = word_size(abi_);
  for (const Segment& segment : binary_.segments()) {
    const auto bytes = binary_.bytes_at(segment.range.start);
    for (size_t offset = -segment.range.start.value % word; offset + word <= bytes.size();
         offset += word) {
      const ElfAddress address(word == 8 ? value_at<uint64_t>(bytes, offset)
                                         : value_at<uint32_t>(bytes, offset));
      if (has_sequences) note_address_taken(address, false);
      Routine* routine = routine_at(address);
      if (routine == nullptr || !routine->has_indirect_jump) continue;
      if (Step* step = routine->step_starting(address)) step->is_entrance = true;
    }
  }
}

}  // namespace sprof
