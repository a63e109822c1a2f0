#include "unwind/code_scan.hpp"

#include <Zydis/Zydis.h>

#include <deque>
#include <map>
#include <unordered_set>
#include <utility>

#include "arch/x86/dwarf_registers.hpp"
#include "unwind/code_patterns.hpp"

namespace sprof {
namespace {

constexpr size_t kMostScannedInstructions = 4000;

// A value in terms of the registers where the scan began.
struct Symbolic {
  enum class Kind : uint8_t { Unknown, Sum, Loaded };  // base + offset, or the word stored there.
  Kind kind = Kind::Unknown;
  unsigned base = 0;
  int64_t offset = 0;

  Symbolic plus(int64_t bytes) const {
    return kind == Kind::Sum ? Symbolic{kind, base, offset + bytes} : Symbolic();
  }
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
        fp_(DwarfRegisters::fp_number(abi_)) {
    const bool is_64_bit = abi_ == Abi::X86_64;
    ZydisDecoderInit(&decoder_,
                     is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  }

  // A call may never return, so the paths with the fewest calls are tried first.
  std::optional<Rule> run(ElfAddress start) {
    ScanPath& first = paths_.emplace_back(ScanPath{start});
    for (unsigned number = 0; number < DwarfRegisters::kCount; ++number) {
      first.registers[number] = {Symbolic::Kind::Sum, number};
    }
    while (!paths_.empty() && !at_return_) {
      ScanPath path = std::move(paths_.front());
      paths_.pop_front();
      while (decode(path.next) && follow(path)) {
      }
    }
    return at_return_ ? at_return_ : at_computed_jump_;
  }

 private:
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
      case ZYDIS_CATEGORY_RET: at_return_ = rule_at_exit(path); return false;
      case ZYDIS_CATEGORY_UNCOND_BR: return jump(path, is_direct, target);
      case ZYDIS_CATEGORY_COND_BR: paths_.emplace_front(path).next = target; break;
      case ZYDIS_CATEGORY_CALL:
        if (is_direct && target == path.next) {
          push(path, {});  // How i386 code learns its own address.
          break;
        }
        if (!starts_function(binary_, path.next)) paths_.push_back(std::move(path));
        return false;
      default:
        if (!execute(path)) return false;
    }
    return !starts_function(binary_, path.next);
  }

  // A jump through a fixed slot is a tail call; another computed one may be a switch.
  bool jump(ScanPath& path, bool is_direct, ElfAddress target) {
    if (is_direct && !binary_.is_in_plt(target)) {
      path.next = target;
      return true;
    }
    const bool is_through_slot = operands_[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                 operands_[0].mem.index == ZYDIS_REGISTER_NONE;
    std::optional<Rule>& result = is_direct || is_through_slot ? at_return_ : at_computed_jump_;
    if (!result) result = rule_at_exit(path);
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

  std::optional<unsigned> number_of(ZydisRegister name) const {
    constexpr std::array<unsigned, 8> kDwarfOrder64 = {0, 2, 1, 3, 7, 6, 4, 5};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
    const auto id = static_cast<unsigned>(whole - ZYDIS_REGISTER_RAX);
    return abi_ == Abi::X86_64 && id < kDwarfOrder64.size() ? kDwarfOrder64[id] : id;
  }

  Symbolic address_of(const ScanPath& path, const ZydisDecodedOperand& operand) const {
    const std::optional<unsigned> base = number_of(operand.mem.base);
    if (!base || operand.mem.index != ZYDIS_REGISTER_NONE) return {};
    return path.registers[*base].plus(operand.mem.disp.value);
  }

  Symbolic read(const ScanPath& path, const ZydisDecodedOperand& operand) const {
    if (operand.size != word_ * 8) return {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return path.load(address_of(path, operand));
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return {};
    const std::optional<unsigned> number = number_of(operand.reg.value);
    return number ? path.registers[*number] : Symbolic();
  }

  void write(ScanPath& path, const ZydisDecodedOperand& operand, Symbolic value) const {
    if (operand.size != word_ * 8) value = {};
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      if (value.kind == Symbolic::Kind::Sum) path.stores[address_of(path, operand)] = value;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      if (const auto number = number_of(operand.reg.value)) path.registers[*number] = value;
    }
  }

  void push(ScanPath& path, Symbolic value) const {
    path.registers[sp_] = path.registers[sp_].plus(-word_);
    path.stores[path.registers[sp_]] = value;
  }

  Symbolic pop(ScanPath& path) const {
    return path.load(std::exchange(path.registers[sp_], path.registers[sp_].plus(word_)));
  }

  std::optional<Rule> rule_at_exit(const ScanPath& path) const {
    const Symbolic cfa = path.registers[sp_].plus(word_);
    const bool is_below_stack = cfa.base == sp_ && cfa.offset < word_;
    if (cfa.kind != Symbolic::Kind::Sum || is_below_stack || !std::in_range<int32_t>(cfa.offset)) {
      return std::nullopt;
    }
    Rule rule{Rule::Kind::Offsets};
    rule.is_inferred = true;
    rule.cfa_register = static_cast<uint8_t>(cfa.base);
    rule.cfa_offset = static_cast<int32_t>(cfa.offset);
    for (unsigned number = 0; number < DwarfRegisters::kCount; ++number) {
      const Symbolic value = path.registers[number];
      if (is_callee_saved(abi_, number) && value.kind == Symbolic::Kind::Loaded &&
          value.base == cfa.base) {
        rule.add_saved(number, value.offset - cfa.offset);
      }
    }
    return rule;
  }

  Binary& binary_;
  Abi abi_;
  int64_t word_;
  unsigned sp_;
  unsigned fp_;
  ZydisDecoder decoder_{};
  ZydisDecodedInstruction instruction_{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands_{};
  std::deque<ScanPath> paths_;
  std::unordered_set<ElfAddress> seen_;
  std::optional<Rule> at_return_;
  std::optional<Rule> at_computed_jump_;
};

}  // namespace

std::optional<Rule> infer_rule(Binary& binary, ElfAddress address) {
  if (binary.was_overwritten()) return std::nullopt;
  return CodeScan(binary).run(address);
}

}  // namespace sprof
