#include "unwind/stack_walker.hpp"

#include "arch/x86/code_idioms.hpp"
#include "unwind/stack_reader.hpp"

namespace sprof {
namespace {

// Why a walk ends; nothing if it goes on.
using Stop = std::optional<WalkEnd>;

// One walk up one stack. A step turns `registers_` into the caller's.
template <Abi kAbi>
class StackWalker {
 public:
  StackWalker(RuleCache& rules, const Snapshot& snapshot, const CodeMap& code,
              std::vector<Frame>& frames)
      : rules_(rules),
        code_(code),
        frames_(frames),
        stack_(snapshot),
        registers_(snapshot.registers) {}

  Walk run(UnwindMethod method) {
    frames_.clear();
    WalkEnd end = WalkEnd::NotAttempted;
    if (method == UnwindMethod::Cfi) end = follow_rules(kMostFrames);
    if (method == UnwindMethod::FramePointer) end = follow_frame_pointers();
    if (frames_.empty()) {
      const CodeMapping* mapping = code_.find(RuntimeAddress(pc()));
      if (mapping != nullptr && mapping->binary) mapping->binary->preserve_names();
      frames_.push_back(frame_at(mapping, RuntimeAddress(pc()), false));
    }
    return {end, stack_.top()};
  }

 private:
  using Word = std::conditional_t<kAbi == Abi::X86_64, uint64_t, uint32_t>;
  static constexpr unsigned kPc = DwarfRegisters::pc_number(kAbi);
  static constexpr unsigned kSp = DwarfRegisters::sp_number(kAbi);
  static constexpr unsigned kFp = DwarfRegisters::fp_number(kAbi);

  uint64_t pc() const { return registers_.values[kPc]; }
  uint64_t sp() const { return registers_.values[kSp]; }
  std::optional<uint64_t> read(uint64_t address) { return stack_.read<Word>(Word(address)); }

  WalkEnd follow_rules(size_t most_frames) {
    while (frames_.size() < most_frames) {
      const Rule* rule = record_frame();
      if (rule == nullptr) return WalkEnd::UnknownCode;
      const bool is_usual =
          rule->kind == Rule::Kind::Offsets && !rule->is_inferred && !is_interrupted_;
      if (const Stop stop = is_usual ? step_by_offsets(*rule) : step_with_care(*rule)) return *stop;
    }
    return WalkEnd::TooDeep;
  }

  // The C library's start-up code keeps no frame pointer even where the program does. So where the
  // chain ends, rules may cover those last few frames.
  WalkEnd follow_frame_pointers() {
    constexpr size_t kStartUpFrames = 3;
    while (frames_.size() < kMostFrames) {
      const Rule* rule = record_frame();
      if (rule == nullptr) return WalkEnd::UnknownCode;
      if (rule->kind == Rule::Kind::Outermost) return WalkEnd::Complete;
      const Rule last_rule = *rule;
      const Stop stop = last_rule.interrupts ? step(last_rule) : step_by_frame_pointer();
      if (!stop) continue;
      const size_t chained = frames_.size();
      if (chained > 1 && !step_with_care(last_rule) &&
          follow_rules(chained + kStartUpFrames) == WalkEnd::Complete) {
        return WalkEnd::Complete;
      }
      frames_.resize(chained);
      return *stop;
    }
    return WalkEnd::TooDeep;
  }

  // Null for an address that is not code.
  const Rule* find_rule(uint64_t address, RuleUse use) {
    const RuntimeAddress inside(use == RuleUse::Returned ? address - 1 : address);
    if (mapping_ == nullptr || !mapping_->range.contains(inside)) mapping_ = code_.find(inside);
    if (mapping_ == nullptr) return nullptr;
    return &rules_.find(*mapping_, mapping_->bias.to_elf(RuntimeAddress(address)), use);
  }

  const Rule* record_frame() {
    callee_mapping_ = frame_mapping_;
    const Rule* rule = find_rule(pc(), is_interrupted_ ? RuleUse::Interrupted : RuleUse::Returned);
    frame_mapping_ = mapping_;
    if (rule != nullptr) {
      frames_.push_back(frame_at(mapping_, RuntimeAddress(pc()), rule->follows_call));
      frames_.back().sp = RuntimeAddress(sp());
    }
    return rule;
  }

  bool is_return_site(uint64_t address) {
    const Rule* rule = find_rule(address, RuleUse::Returned);
    return rule != nullptr && rule->is_return_site;
  }

  // Takes a copy, as checking the result looks up another rule. Hand-written unwind data often
  // misses a push or two in the middle of a function, so there the instructions get a say.
  Stop step_with_care(Rule rule) {
    if (rule.follows_clone && registers_.has(DwarfRegisters::kResult) &&
        registers_.values[DwarfRegisters::kResult] == 0) {
      return WalkEnd::Complete;
    }
    const bool is_described = rule.kind == Rule::Kind::Offsets || rule.kind == Rule::Kind::General;
    if (!is_described || rule.interrupts || !(rule.is_inferred || is_interrupted_)) {
      return step(rule);
    }

    const DwarfRegisters before = registers_;
    const Stop stop = step(rule);
    if (stop == WalkEnd::StackMissing || stop == WalkEnd::RegisterMissing) return stop;
    if (!stop && is_return_site(pc())) return std::nullopt;
    const DwarfRegisters described = std::exchange(registers_, before);
    if (rule.is_inferred) return step_by_frame_pointer();
    is_interrupted_ = true;
    const Rule inferred = *find_rule(pc(), RuleUse::SecondOpinion);
    if (inferred.is_inferred && !step(inferred) && is_return_site(pc())) return std::nullopt;
    registers_ = described;
    is_interrupted_ = false;
    return stop;
  }

  Stop step(const Rule& rule) {
    switch (rule.kind) {
      case Rule::Kind::Offsets: return step_by_offsets(rule);
      case Rule::Kind::General: return step_by_row(*rule.row);
      case Rule::Kind::Stub: return step_out_of_stub();
      case Rule::Kind::SignalContext: return step_by_signal_context(rule);
      case Rule::Kind::FramePointer:
        return frame_mapping_->binary ? step_by_frame_pointer() : step_out_of_generated_code();
      case Rule::Kind::Outermost: break;
    }
    return WalkEnd::Complete;
  }

  // By convention a return address of zero ends a stack.
  Stop enter_caller(uint64_t return_address, uint64_t stack_pointer, bool is_interrupted = false) {
    registers_.values[kPc] = return_address;
    registers_.values[kSp] = stack_pointer;
    is_interrupted_ = is_interrupted;
    if (return_address == 0 && !is_interrupted) return WalkEnd::Complete;
    return std::nullopt;
  }

  WalkEnd for_lack_of(unsigned number) const {
    const bool was_unreadable =
        number < DwarfRegisters::kCount && ((unreadable_ >> number) & 1U) != 0;
    return was_unreadable ? WalkEnd::StackMissing : WalkEnd::RegisterMissing;
  }

  // A register that cannot be recovered matters only if a later rule needs it.
  void recover(unsigned number, std::optional<uint64_t> value) {
    registers_.values[number] = value.value_or(0);
    registers_.known = value ? registers_.known | 1U << number : registers_.known & ~(1U << number);
    if (!value) unreadable_ |= 1U << number;
  }

  Stop step_by_offsets(const Rule& rule) {
    if (!registers_.has(rule.cfa_register)) return for_lack_of(rule.cfa_register);
    const Word cfa = Word(registers_.values[rule.cfa_register]) + Word(rule.cfa_offset);
    if (cfa <= sp()) return WalkEnd::NoRule;
    const std::optional<uint64_t> return_address = read(cfa - sizeof(Word));
    if (!return_address) return WalkEnd::StackMissing;
    for (unsigned index = 0; index < rule.saved_count; ++index) {
      // Compilers do not mark a register restored when an epilogue pops it.
      const Word slot = cfa + Word(rule.saved_offsets[index]);
      if (slot >= sp()) recover(rule.saved_numbers[index], read(slot));
    }
    return enter_caller(*return_address, cfa);
  }

  Stop step_by_frame_pointer() {
    constexpr uint64_t kLargestFrame = 8 << 20;
    if (!registers_.has(kFp)) return for_lack_of(kFp);
    const uint64_t fp = registers_.values[kFp];
    if (fp - sp() > kLargestFrame || fp % sizeof(Word) != 0) return WalkEnd::NoRule;
    const std::optional<uint64_t> callers_fp = read(fp);
    const std::optional<uint64_t> return_address = read(fp + sizeof(Word));
    if (!callers_fp || !return_address) return WalkEnd::StackMissing;
    if (!is_return_site(*return_address)) return WalkEnd::NoRule;
    recover(kFp, callers_fp);
    return enter_caller(*return_address, fp + 2 * sizeof(Word));
  }

  // Under -X perf, CPython calls its evaluator through generated trampolines, which in 3.12 keep no
  // frame pointer. They only align the stack, so the return address is in the first odd word.
  Stop step_out_of_generated_code() {
    const bool has_frame_here = registers_.has(kFp) && registers_.values[kFp] == sp();
    if (kAbi != Abi::X86_64 || has_frame_here) return step_by_frame_pointer();
    if (!is_interrupted_) {
      if (holds_cpython(callee_mapping_) && return_to_cpython()) return std::nullopt;
      return step_by_frame_pointer();
    }
    const Stop stop = step_by_frame_pointer();
    return stop && return_to_cpython() ? std::nullopt : stop;
  }

  static bool holds_cpython(const CodeMapping* mapping) {
    return mapping != nullptr && mapping->binary && mapping->binary->has_section(".PyRuntime");
  }

  bool return_to_cpython() {
    const uint64_t slot = sp() | sizeof(Word);
    const uint64_t address = read(slot).value_or(0);
    if (!holds_cpython(code_.find(RuntimeAddress(address))) || !is_return_site(address)) {
      return false;
    }
    return !enter_caller(address, slot + sizeof(Word));
  }

  // Lazy binding pushes a small number and a pointer to data; neither looks like a return address.
  Stop step_out_of_stub() {
    for (uint64_t slot = sp(); slot < sp() + 3 * sizeof(Word); slot += sizeof(Word)) {
      const std::optional<uint64_t> word = read(slot);
      if (!word) return WalkEnd::StackMissing;
      if (code_.find(RuntimeAddress(*word)) != nullptr) {
        return enter_caller(*word, slot + sizeof(Word));
      }
    }
    return WalkEnd::NoRule;
  }

  Stop step_by_signal_context(const Rule& rule) {
    uint64_t slot = sp() + Word(rule.cfa_offset);
    for (const unsigned number : signal_context_registers(kAbi)) {
      const std::optional<uint64_t> value = read(std::exchange(slot, slot + sizeof(Word)));
      if (!value) return WalkEnd::StackMissing;
      recover(number, value);
    }
    return enter_caller(pc(), sp(), true);
  }

  Stop step_by_row(const CfiRow& row) {
    const DwarfRegisters callee = registers_;
    WalkEnd failure = WalkEnd::NoRule;
    CfiExpression::Machine machine{sizeof(Word)};
    machine.read_register = [&](unsigned number) -> std::optional<uint64_t> {
      if (callee.has(number)) return callee.values[number];
      failure = for_lack_of(number);
      return std::nullopt;
    };
    machine.read_word = [&](uint64_t address) {
      const std::optional<uint64_t> word = read(address);
      if (!word && failure == WalkEnd::NoRule) failure = WalkEnd::StackMissing;
      return word;
    };
    const std::optional<uint64_t> base = row.cfa_expression
                                             ? row.cfa_expression->evaluate(machine)
                                             : machine.read_register(row.cfa_register);
    if (!base) return failure;
    machine.cfa = Word(*base) + Word(row.cfa_offset);

    const std::optional<uint64_t> return_address = recovered(row, row.return_register, machine);
    if (!return_address) return failure;
    const bool moves_stack = row.registers[kSp].kind > CfiRow::Recovery::Kind::Unchanged;
    const std::optional<uint64_t> stack = moves_stack ? recovered(row, kSp, machine) : machine.cfa;
    if (!stack) return failure;
    // vfork and longjmp have no frame of their own; only a signal or an expression changes stacks.
    const bool may_stay = is_interrupted_ || row.is_signal_frame || row.cfa_expression;
    if (*stack <= sp() && !may_stay) return WalkEnd::NoRule;
    if (*stack == sp() && *return_address == pc()) return WalkEnd::NoRule;
    for (unsigned number = 0; number < kPc; ++number) {
      if (number == kSp || row.registers[number].kind <= CfiRow::Recovery::Kind::Unchanged) {
        continue;
      }
      recover(number, recovered(row, number, machine));
    }
    return enter_caller(*return_address, *stack, row.is_signal_frame);
  }

  std::optional<uint64_t> recovered(const CfiRow& row, unsigned number,
                                    const CfiExpression::Machine& machine) const {
    using Kind = CfiRow::Recovery::Kind;
    const CfiRow::Recovery& recovery = row.registers[number];
    if (recovery.kind <= Kind::Unchanged) return machine.read_register(number);
    if (recovery.kind == Kind::IsExpression) return recovery.expression.evaluate(machine);
    const std::optional<uint64_t> slot = recovery.kind == Kind::AtCfaOffset
                                             ? Word(machine.cfa) + Word(recovery.offset)
                                             : recovery.expression.evaluate(machine);
    if (!slot) return std::nullopt;
    const bool was_popped = is_callee_saved(kAbi, number) && sp() - *slot - 1 < kRedZone;
    return was_popped ? machine.read_register(number) : machine.read_word(*slot);
  }

  RuleCache& rules_;
  const CodeMap& code_;
  std::vector<Frame>& frames_;
  StackReader stack_;
  DwarfRegisters registers_;
  uint32_t unreadable_ = 0;  // Registers that were saved outside the snapshot.
  bool is_interrupted_ = true;
  const CodeMapping* mapping_ = nullptr;         // Of the address last looked up.
  const CodeMapping* frame_mapping_ = nullptr;   // Of the frame last recorded.
  const CodeMapping* callee_mapping_ = nullptr;  // Of the one before.
};

}  // namespace

Walk walk_stack(UnwindMethod method, RuleCache& rules, const Snapshot& snapshot,
                const CodeMap& code, std::vector<Frame>& frames) {
  if (snapshot.registers.abi == Abi::X86_64) {
    return StackWalker<Abi::X86_64>(rules, snapshot, code, frames).run(method);
  }
  return StackWalker<Abi::I386>(rules, snapshot, code, frames).run(method);
}

}  // namespace sprof
