#include "unwind/rule_cache.hpp"

#include <utility>

#include "arch/x86/dwarf_registers.hpp"
#include "unwind/code_patterns.hpp"
#include "unwind/code_scan.hpp"

namespace sprof {
namespace {

using Recovery = CfiRow::Recovery;

constexpr uint64_t kSlowToName = 16 << 20;  // Bytes of code.

bool fits_rule(int64_t offset) {
  return std::in_range<int32_t>(offset);
}

// Nearly every row is this simple. libdw calls "undefined" the registers that a row leaves out,
// which in practice means unchanged.
std::optional<Rule> as_offsets(const CfiRow& row, Abi abi) {
  const Recovery& return_address = row.registers[row.return_register];
  if (row.cfa_expression || row.is_signal_frame || !fits_rule(row.cfa_offset) ||
      row.cfa_register >= DwarfRegisters::kCount ||
      return_address.kind != Recovery::Kind::AtCfaOffset ||
      return_address.offset != -int64_t{word_size(abi)}) {
    return std::nullopt;
  }
  Rule rule{Rule::Kind::Offsets};
  rule.cfa_register = static_cast<uint8_t>(row.cfa_register);
  rule.cfa_offset = static_cast<int32_t>(row.cfa_offset);
  for (unsigned number = 0; number < CfiRow::kRegisterCount; ++number) {
    const Recovery& recovery = row.registers[number];
    if (!is_callee_saved(abi, number) || recovery.kind <= Recovery::Kind::Unchanged) continue;
    if (recovery.kind != Recovery::Kind::AtCfaOffset || !fits_rule(recovery.offset)) return {};
    rule.add_saved(number, recovery.offset);
  }
  return rule;
}

Rule rule_of_row(CfiRow row, Abi abi, std::deque<CfiRow>& rows) {
  if (row.registers[row.return_register].kind == Recovery::Kind::Undefined) {
    return {Rule::Kind::Outermost};
  }
  if (const std::optional<Rule> simple = as_offsets(row, abi)) return *simple;
  Rule rule{Rule::Kind::General};
  rule.interrupts = row.is_signal_frame;
  rule.row = &rows.emplace_back(std::move(row));
  return rule;
}

Rule rule_of_instructions(Binary& binary, ElfAddress inside, ElfAddress address,
                          std::deque<CfiRow>& rows) {
  std::optional<CfiRow> row = infer_row(binary, address, inside);
  if (!row) return {Rule::Kind::FramePointer};
  Rule rule = rule_of_row(std::move(*row), abi_of_word_size(binary.word_size()), rows);
  rule.is_inferred = true;
  return rule;
}

std::optional<Rule> rule_of_signal_trampoline(Binary& binary, ElfAddress address) {
  const std::optional<int32_t> words = words_above_signal_context(binary, address);
  if (!words) return std::nullopt;
  return Rule{.kind = Rule::Kind::SignalContext,
              .cfa_offset = *words * static_cast<int32_t>(binary.word_size())};
}

// The rule that holds at `inside`, for a frame that goes on at `address`.
Rule rule_at(Binary& binary, ElfAddress inside, ElfAddress address, std::deque<CfiRow>& rows) {
  if (binary.is_in_plt(inside)) return {Rule::Kind::Stub};
  std::optional<CfiRow> row = binary.cfi_row_at(inside);
  if (is_first_frame(binary, inside, row.has_value())) return {Rule::Kind::Outermost};
  if (row) return rule_of_row(std::move(*row), abi_of_word_size(binary.word_size()), rows);
  if (const auto rule = rule_of_signal_trampoline(binary, address)) return *rule;
  Rule rule = rule_of_instructions(binary, inside, address, rows);
  rule.follows_clone = follows_clone(binary, address);
  return rule;
}

// A return address that no call pushed: the kernel or a coroutine library put it there.
std::optional<Rule> rule_of_return_without_call(Binary& binary, ElfAddress address,
                                                std::deque<CfiRow>& rows) {
  // The i386 vdso's unwind data starts exactly at its trampolines, not one byte before.
  std::optional<CfiRow> row = binary.cfi_row_at(address);
  if (row && row->is_signal_frame) {
    return rule_of_row(std::move(*row), abi_of_word_size(binary.word_size()), rows);
  }
  if (const auto rule = rule_of_signal_trampoline(binary, address)) return rule;
  if (is_first_frame(binary, address, row.has_value())) return Rule{Rule::Kind::Outermost};
  return std::nullopt;
}

Rule rule_of_return_address(Binary& binary, ElfAddress address, std::deque<CfiRow>& rows) {
  // The bytes of an overwritten file say nothing, but its preserved unwind data is good.
  const bool is_called =
      (follows_call(binary, address) && !is_signal_trampoline(binary, address)) ||
      binary.was_overwritten();
  std::optional<Rule> rule;
  if (!is_called) rule = rule_of_return_without_call(binary, address, rows);
  if (rule) {
    rule->is_return_site = true;
    return *rule;
  }
  // Go's preemption fakes a call at any instruction.
  if (!is_called && binary.is_go()) return rule_at(binary, address, address, rows);
  // Coroutine libraries make their first function "return" to the start of another.
  if (!is_called && starts_function(binary, address)) return {Rule::Kind::Outermost};
  rule = rule_at(binary, address - 1, address, rows);
  rule->follows_call = true;
  rule->follows_clone = false;
  rule->is_return_site = is_called;
  return *rule;
}

}  // namespace

const Rule& RuleCache::compile(Binary& binary, Key key, RuleUse use) {
  if (++used_ * 2 > entries_.size()) {
    const std::vector<Entry> old = std::exchange(entries_, std::vector<Entry>(entries_.size() * 2));
    for (const Entry& entry : old) {
      if (entry.key.module_and_use != 0) slot_for(entry.key) = entry;
    }
  }
  binary.preserve_names();
  // Code without unwind data needs the symbols, and sampling stands still while they are read.
  if (binary.code_span().size() >= kSlowToName) binary.read_functions_ahead();
  const ElfAddress address(key.address);
  Entry& entry = slot_for(key);
  entry.key = key;
  switch (use) {
    case RuleUse::Interrupted: entry.rule = rule_at(binary, address, address, rows_); break;
    case RuleUse::Returned: entry.rule = rule_of_return_address(binary, address, rows_); break;
    case RuleUse::SecondOpinion:
      entry.rule = rule_of_instructions(binary, address, address, rows_);
      break;
  }
  if (entry.rule.kind == Rule::Kind::SignalContext) entry.rule.interrupts = true;
  return entry.rule;
}

}  // namespace sprof
