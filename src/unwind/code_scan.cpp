#include "unwind/code_scan.hpp"

#include <deque>
#include <map>
#include <unordered_set>
#include <utility>

#include "arch/x86/dwarf_registers.hpp"
#include "arch/x86/zydis_registers.hpp"
#include "unwind/function_bounds.hpp"

namespace sprof {
namespace {

constexpr size_t kMostScannedInstructions = 4000;

// A value in terms of the registers where the scan began.
struct Symbolic {
  enum class Kind : uint8_t { Unknown, Sum, Loaded };
  static constexpr unsigned kAlignedStack = DwarfRegisters::kCount;  // A base in no register.

  Kind kind = Kind::Unknown;
  unsigned base = 0;
  int64_t offset = 0;  // Sum: base + offset.
  int64_t addend = 0;  // Loaded: the word at base + offset, plus this.

  Symbolic plus(int64_t bytes) const {
    if (kind == Kind::Loaded) return {kind, base, offset, addend + bytes};
    return kind == Kind::Sum ? Symbolic{kind, base, offset + bytes} : Symbolic();
  }
  bool is_known() const { return kind != Kind::Unknown && base != kAlignedStack; }
  CfiExpression sum() const { return CfiExpression::register_plus(base, offset); }
  auto operator<=>(const Symbolic&) const = default;
};

// One way onwards through the code.
struct ScanPath {
  ElfAddress next;
  std::array<Symbolic, DwarfRegisters::kCount> registers;
  std::map<Symbolic, Symbolic> stores;

  Symbolic load(Symbolic address) const {
    if (address.kind != Symbolic::Kind::Sum) return {};
    const auto stored = stores.find(address);
    if (stored != stores.end()) return stored->second;
    return {Symbolic::Kind::Loaded, address.base, address.offset};
  }
};

class CodeScan {
 public:
  explicit CodeScan(Binary& binary)
      : binary_(binary),
        abi_(abi_of_word_size(binary.word_size())),
        word_(binary.word_size()),
        sp_(DwarfRegisters::sp_number(abi_)),
        fp_(DwarfRegisters::fp_number(abi_)),
        decoder_(zydis_decoder_for(abi_)) {}

  // What is yet to be undone before the function returns shows its frame. If it never returns,
  // what it has done since its start does.
  std::optional<CfiRow> run(ElfAddress address, ElfAddress inside) {
    // After a call that never returns, `address` may be the start of the next function.
    if (inside == address || !begins_function(address)) explore_from(address);
    if (at_return_) return at_return_;
    const std::optional<CfiRow> at_computed_jump = at_computed_jump_;
    if (const std::optional<ElfAddress> start = function_start(binary_, inside)) {
      goal_ = address;
      explore_from(*start);
    }
    return at_goal_ ? at_goal_ : at_computed_jump;
  }

 private:
  // A call may never return, so the paths with the fewest calls are tried first.
  void explore_from(ElfAddress start) {
    paths_.clear();
    seen_.clear();
    ScanPath& first = paths_.emplace_back(ScanPath{start});
    for (unsigned number = 0; number < DwarfRegisters::kCount; ++number) {
      first.registers[number] = {Symbolic::Kind::Sum, number};
    }
    while (!paths_.empty() && !(goal_ ? at_goal_ : at_return_)) {
      ScanPath path = std::move(paths_.front());
      paths_.pop_front();
      bool goes_on = true;
      while (goes_on && path.next != goal_) goes_on = decode(path.next) && follow(path);
      if (goes_on) at_goal_ = row_since_entry(path);
    }
  }

  bool begins_function(ElfAddress address) { return function_start(binary_, address) == address; }

  bool decode(ElfAddress address) {
    if (seen_.size() == kMostScannedInstructions || !seen_.insert(address).second) return false;
    const std::span<const uint8_t> code = binary_.bytes_at(address);
    return !code.empty() && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, code.data(), code.size(),
                                                                &instruction_, operands_.data()));
  }

  // Executes the decoded instruction. False when the path ends, or waits its turn.
  bool follow(ScanPath& path) {
    path.next = path.next + instruction_.length;
    const bool is_direct = operands_[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const ElfAddress target = path.next + (is_direct ? operands_[0].imm.value.u : 0);
    switch (instruction_.meta.category) {
      case ZYDIS_CATEGORY_RET: at_return_ = row_at_exit(path); return false;
      case ZYDIS_CATEGORY_UNCOND_BR: return jump(path, is_direct, target);
      case ZYDIS_CATEGORY_COND_BR: paths_.emplace_front(path).next = target; break;
      case ZYDIS_CATEGORY_CALL:
        if (is_direct && target == path.next) {
          push(path, {});  // How i386 code learns its own address.
          break;
        }
        if (path.next == goal_ || !begins_function(path.next)) paths_.push_back(std::move(path));
        return false;
      default:
        if (!execute(path)) return false;
    }
    return !begins_function(path.next);
  }

  // A jump through a fixed slot is a tail call; another computed one may be a switch.
  bool jump(ScanPath& path, bool is_direct, ElfAddress target) {
    if (is_direct && !binary_.is_in_plt(target)) {
      path.next = target;
      return true;
    }
    const bool is_through_slot = operands_[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                 operands_[0].mem.index == ZYDIS_REGISTER_NONE;
    std::optional<CfiRow>& result = is_direct || is_through_slot ? at_return_ : at_computed_jump_;
    if (!result) result = row_at_exit(path);
    return false;
  }

  bool execute(ScanPath& path) {
    const ZydisDecodedOperand& target = operands_[0];
    const ZydisDecodedOperand& source = operands_[1];
    const bool is_constant = source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (instruction_.mnemonic) {
      case ZYDIS_MNEMONIC_HLT:
      case ZYDIS_MNEMONIC_INT3:
      case ZYDIS_MNEMONIC_UD2: return false;
      case ZYDIS_MNEMONIC_PUSH: push(path, read(path, target)); break;
      case ZYDIS_MNEMONIC_PUSHFD:
      case ZYDIS_MNEMONIC_PUSHFQ: push(path, {}); break;
      case ZYDIS_MNEMONIC_POP: write(path, target, pop(path)); break;
      case ZYDIS_MNEMONIC_POPFD:
      case ZYDIS_MNEMONIC_POPFQ: pop(path); break;
      case ZYDIS_MNEMONIC_MOV: write(path, target, read(path, source)); break;
      case ZYDIS_MNEMONIC_LEA: write(path, target, address_of(path, source)); break;
      case ZYDIS_MNEMONIC_LEAVE:
        path.registers[sp_] = path.registers[fp_];
        path.registers[fp_] = pop(path);
        break;
      case ZYDIS_MNEMONIC_AND: {
        const bool aligns = target.type == ZYDIS_OPERAND_TYPE_REGISTER &&
                            dwarf_number_of(abi_, target.reg.value) == sp_;
        write(path, target,
              aligns ? Symbolic{Symbolic::Kind::Sum, Symbolic::kAlignedStack} : Symbolic());
        break;
      }
      case ZYDIS_MNEMONIC_ADD:
      case ZYDIS_MNEMONIC_SUB: {
        const int64_t sign = instruction_.mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1;
        write(path, target,
              is_constant ? read(path, target).plus(sign * source.imm.value.s) : Symbolic());
        break;
      }
      default:
        for (const auto& operand : std::span(operands_).first(instruction_.operand_count)) {
          if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) write(path, operand, {});
        }
    }
    return true;
  }

  Symbolic address_of(const ScanPath& path, const ZydisDecodedOperand& operand) const {
    const std::optional<unsigned> base = dwarf_number_of(abi_, operand.mem.base);
    if (!base || operand.mem.index != ZYDIS_REGISTER_NONE) return {};
    return path.registers[*base].plus(operand.mem.disp.value);
  }

  Symbolic read(const ScanPath& path, const ZydisDecodedOperand& operand) const {
    if (operand.size != word_ * 8) return {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return path.load(address_of(path, operand));
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return {};
    const std::optional<unsigned> number = dwarf_number_of(abi_, operand.reg.value);
    return number ? path.registers[*number] : Symbolic();
  }

  void write(ScanPath& path, const ZydisDecodedOperand& operand, Symbolic value) const {
    if (operand.size != word_ * 8) value = {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      if (value.kind == Symbolic::Kind::Sum) path.stores[address_of(path, operand)] = value;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      if (const auto number = dwarf_number_of(abi_, operand.reg.value)) {
        path.registers[*number] = value;
      }
    }
  }

  void push(ScanPath& path, Symbolic value) const {
    path.registers[sp_] = path.registers[sp_].plus(-word_);
    path.stores[path.registers[sp_]] = value;
  }

  Symbolic pop(ScanPath& path) const {
    return path.load(std::exchange(path.registers[sp_], path.registers[sp_].plus(word_)));
  }

  std::optional<CfiRow> row_at_exit(const ScanPath& path) const {
    using Recovery = CfiRow::Recovery::Kind;
    const Symbolic cfa = path.registers[sp_].plus(word_);
    const bool is_sum = cfa.kind == Symbolic::Kind::Sum;
    if (!cfa.is_known() || (is_sum && cfa.base == sp_ && cfa.offset < word_)) return std::nullopt;
    CfiRow row{cfa.base, is_sum ? cfa.offset : cfa.addend};
    if (!is_sum) row.cfa_expression = cfa.sum().dereferenced();
    row.return_register = DwarfRegisters::pc_number(abi_);
    row.registers[row.return_register] = {Recovery::AtCfaOffset, -word_};
    for (unsigned number = 0; number < DwarfRegisters::kCount; ++number) {
      const Symbolic value = path.registers[number];
      if (!is_callee_saved(abi_, number) || !value.is_known()) continue;
      if (value.kind == Symbolic::Kind::Sum) {
        if (value.base != number) row.registers[number] = {Recovery::IsExpression, 0, value.sum()};
      } else if (is_sum && value.base == cfa.base) {
        row.registers[number] = {Recovery::AtCfaOffset, value.offset - cfa.offset};
      } else {
        row.registers[number] = {Recovery::AtExpression, 0, value.sum()};
      }
    }
    return row;
  }

  // `path` began at the function's start, where the return address was on top of the stack.
  std::optional<CfiRow> row_since_entry(const ScanPath& path) const {
    using Recovery = CfiRow::Recovery::Kind;
    const auto is_on_stack = [&](Symbolic value) {
      return value.kind == Symbolic::Kind::Sum && value.base == sp_ && value.offset <= 0;
    };
    const unsigned base = is_on_stack(path.registers[sp_]) ? sp_ : fp_;
    if (!is_on_stack(path.registers[base])) return std::nullopt;
    CfiRow row{base, word_ - path.registers[base].offset};
    row.return_register = DwarfRegisters::pc_number(abi_);
    row.registers[row.return_register] = {Recovery::AtCfaOffset, -word_};
    for (const auto& [slot, value] : path.stores) {
      if (is_on_stack(slot) && value.kind == Symbolic::Kind::Sum && value.offset == 0 &&
          is_callee_saved(abi_, value.base)) {
        row.registers[value.base] = {Recovery::AtCfaOffset, slot.offset - word_};
      }
    }
    return row;
  }

  Binary& binary_;
  Abi abi_;
  int64_t word_;
  unsigned sp_;
  unsigned fp_;
  ZydisDecoder decoder_;
  ZydisDecodedInstruction instruction_{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_{};
  std::deque<ScanPath> paths_;
  std::unordered_set<ElfAddress> seen_;
  std::optional<CfiRow> at_return_;
  std::optional<CfiRow> at_computed_jump_;
  std::optional<ElfAddress> goal_;  // Set while the scan is from the function's start.
  std::optional<CfiRow> at_goal_;
};

}  // namespace

std::optional<CfiRow> infer_row(Binary& binary, ElfAddress address, ElfAddress inside) {
  if (binary.was_overwritten()) return std::nullopt;
  return CodeScan(binary).run(address, inside);
}

}  // namespace sprof
