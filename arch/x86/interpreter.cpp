#include "arch/x86/interpreter.hpp"

#include <algorithm>
#include <unordered_set>

#include "arch/x86/zydis_registers.hpp"
#include "base/error.hpp"

namespace sprof {
namespace {

int64_t sign_extended(uint64_t value, unsigned bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

uint64_t truncated(uint64_t value, unsigned bits) {
  return value << (64 - bits) >> (64 - bits);
}

// Registers, and the instruction at their program counter.
struct DecodingCpu {
  bool fetch(const MemorySource& memory) {
    const ZydisDecoder decoder = zydis_decoder_for(registers.abi);
    std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
    const size_t size = memory(registers.pc(), bytes);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, bytes.data(), size, &instruction, operands.data()))) {
      return false;
    }
    jump_to(registers.pc().value + instruction.length);
    return true;
  }

  void jump_to(uint64_t address) {
    registers.set(DwarfRegisters::pc_number(registers.abi), address);
  }

  std::optional<unsigned> number_of(ZydisRegister name) const {
    if (name == ZYDIS_REGISTER_RIP) return DwarfRegisters::pc_number(registers.abi);
    return dwarf_number_of(registers.abi, name);
  }

  uint64_t address_of(const ZydisDecodedOperand& operand) const {
    auto address = static_cast<uint64_t>(operand.mem.disp.value);
    if (const auto base = number_of(operand.mem.base)) address += registers.values[*base];
    if (const auto index = number_of(operand.mem.index)) {
      address += registers.values[*index] * operand.mem.scale;
    }
    return truncated(address, word_size(registers.abi) * 8);
  }

  uint64_t branch_target() const { return registers.pc().value + operands[0].imm.value.u; }
  bool is_direct() const { return operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE; }

  DwarfRegisters registers;
  ZydisDecodedInstruction instruction{};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
};

class Interpreter {
 public:
  Interpreter(Abi abi, RuntimeRange function, const MemorySource& memory)
      : function_(function),
        memory_(memory),
        word_(word_size(abi)),
        sp_(DwarfRegisters::sp_number(abi)) {
    cpu_.registers.abi = abi;
    cpu_.registers.set(sp_, kStackTop);
    cpu_.jump_to(function.start.value);
  }

  std::vector<InterpretedCall> run() {
    for (size_t steps = 0; function_.contains(cpu_.registers.pc()); ++steps) {
      if (steps == kMostSteps || !cpu_.fetch(memory_)) throw Error("its code cannot be followed");
      if (cpu_.instruction.mnemonic == ZYDIS_MNEMONIC_RET) return std::move(calls_);
      execute(cpu_.operands[0], cpu_.operands[1]);
    }
    pop();  // It left by a tail call.
    note_call(cpu_.registers.pc().value);
    return std::move(calls_);
  }

 private:
  static constexpr uint64_t kStackTop = 0xf000;  // Below anything that a process can map.
  static constexpr size_t kMostSteps = 50'000'000;

  void execute(const ZydisDecodedOperand& to, const ZydisDecodedOperand& from) {
    const bool has_three = cpu_.instruction.operand_count_visible == 3;
    switch (cpu_.instruction.mnemonic) {
      case ZYDIS_MNEMONIC_NOP:
      case ZYDIS_MNEMONIC_ENDBR32:
      case ZYDIS_MNEMONIC_ENDBR64: return;
      case ZYDIS_MNEMONIC_MOV:
      case ZYDIS_MNEMONIC_MOVZX: return write(to, read(from));
      case ZYDIS_MNEMONIC_CDQE:
      case ZYDIS_MNEMONIC_MOVSXD:
        return write(to, static_cast<uint64_t>(sign_extended(read(from), 32)));
      case ZYDIS_MNEMONIC_LEA: return write(to, cpu_.address_of(from));
      case ZYDIS_MNEMONIC_PUSH: return push(read(to));
      case ZYDIS_MNEMONIC_POP: return write(to, pop());
      case ZYDIS_MNEMONIC_ADD: return compute(to, read(to) + read(from));
      case ZYDIS_MNEMONIC_SUB: compare(to, read(to), read(from)); return write(to, left_ - right_);
      case ZYDIS_MNEMONIC_INC: return compute(to, read(to) + 1);
      case ZYDIS_MNEMONIC_DEC: return compute(to, read(to) - 1);
      case ZYDIS_MNEMONIC_AND: return compute(to, read(to) & read(from));
      case ZYDIS_MNEMONIC_OR: return compute(to, read(to) | read(from));
      case ZYDIS_MNEMONIC_XOR: return compute(to, read(to) ^ read(from));
      case ZYDIS_MNEMONIC_SHL: return compute(to, read(to) << (read(from) & 63));
      case ZYDIS_MNEMONIC_IMUL:
        return write(to, read(from) * read(has_three ? cpu_.operands[2] : to));
      case ZYDIS_MNEMONIC_CMP: return compare(to, read(to), read(from));
      case ZYDIS_MNEMONIC_TEST: return compare(to, read(to) & read(from), 0);
      case ZYDIS_MNEMONIC_CALL:
        // i386 code learns its own address by calling the next instruction.
        if (target() == cpu_.registers.pc().value) return push(target());
        return note_call(target());
      default:
        if (is_taken()) cpu_.jump_to(target());
    }
  }

  bool is_taken() const {
    const int64_t left = sign_extended(left_, compared_bits_);
    const int64_t right = sign_extended(right_, compared_bits_);
    switch (cpu_.instruction.mnemonic) {
      case ZYDIS_MNEMONIC_JMP: return true;
      case ZYDIS_MNEMONIC_JZ: return left == right;
      case ZYDIS_MNEMONIC_JNZ: return left != right;
      case ZYDIS_MNEMONIC_JL: return left < right;
      case ZYDIS_MNEMONIC_JNL: return left >= right;
      case ZYDIS_MNEMONIC_JLE: return left <= right;
      case ZYDIS_MNEMONIC_JNLE: return left > right;
      case ZYDIS_MNEMONIC_JB: return left_ < right_;
      case ZYDIS_MNEMONIC_JNB: return left_ >= right_;
      case ZYDIS_MNEMONIC_JBE: return left_ <= right_;
      case ZYDIS_MNEMONIC_JNBE: return left_ > right_;
      default: throw unexpected();
    }
  }

  Error unexpected() const {
    return Error("its code has an unexpected {}",
                 ZydisMnemonicGetString(cpu_.instruction.mnemonic));
  }

  uint64_t target() { return cpu_.is_direct() ? cpu_.branch_target() : read(cpu_.operands[0]); }

  void compare(const ZydisDecodedOperand& operand, uint64_t left, uint64_t right) {
    compared_bits_ = operand.size;
    left_ = truncated(left, operand.size);
    right_ = truncated(right, operand.size);
  }

  void compute(const ZydisDecodedOperand& to, uint64_t result) {
    compare(to, result, 0);
    write(to, result);
  }

  void note_call(uint64_t callee) {
    constexpr std::array<unsigned, 3> kArgumentRegisters = {5, 4, 1};
    InterpretedCall& call = calls_.emplace_back(InterpretedCall{RuntimeAddress(callee)});
    for (unsigned index = 0; index < call.arguments.size(); ++index) {
      call.arguments[index] = word_ == 8 ? cpu_.registers.values[kArgumentRegisters[index]]
                                         : load(cpu_.registers.sp().value + index * word_, word_);
    }
  }

  uint64_t load(uint64_t address, unsigned size) {
    uint64_t value = 0;
    const std::span bytes(reinterpret_cast<uint8_t*>(&value), size);
    if (address + size <= stack_.size() && address < stack_.size()) {
      std::copy_n(&stack_[address], size, bytes.begin());
    } else if (memory_(RuntimeAddress(address), bytes) != size) {
      throw Error("its code reads unmapped memory");
    }
    return value;
  }

  void store(uint64_t address, unsigned size, uint64_t value) {
    if (address > kStackTop) throw unexpected();
    std::copy_n(reinterpret_cast<const uint8_t*>(&value), size, &stack_[address]);
  }

  void push(uint64_t value) {
    cpu_.registers.set(sp_, cpu_.registers.sp().value - word_);
    store(cpu_.registers.sp().value, word_, value);
  }

  uint64_t pop() {
    cpu_.registers.set(sp_, cpu_.registers.sp().value + word_);
    return load(cpu_.registers.sp().value - word_, word_);
  }

  uint64_t read(const ZydisDecodedOperand& operand) {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) return operand.imm.value.u;
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      return load(cpu_.address_of(operand), operand.size / 8U);
    }
    return truncated(cpu_.registers.values[register_of(operand)], operand.size);
  }

  void write(const ZydisDecodedOperand& operand, uint64_t value) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
      return store(cpu_.address_of(operand), operand.size / 8U, value);
    }
    if (operand.size < 32) throw unexpected();
    cpu_.registers.set(register_of(operand), truncated(value, operand.size));
  }

  unsigned register_of(const ZydisDecodedOperand& operand) const {
    const std::optional<unsigned> number = cpu_.number_of(operand.reg.value);
    if (!number) throw unexpected();
    return *number;
  }

  RuntimeRange function_;
  const MemorySource& memory_;
  unsigned word_;
  unsigned sp_;
  DecodingCpu cpu_;
  std::vector<uint8_t> stack_ = std::vector<uint8_t>(kStackTop + 64);
  uint64_t left_ = 0;  // The flags are those of comparing these two.
  uint64_t right_ = 0;
  unsigned compared_bits_ = 64;
  std::vector<InterpretedCall> calls_;
};

}  // namespace

std::vector<InterpretedCall> list_calls_of(Abi abi, RuntimeRange function,
                                           const MemorySource& memory) {
  return Interpreter(abi, function, memory).run();
}

// An optimiser keeps a loop's counters in registers and stores them at its exits, so both ways out
// of each branch are followed. Addresses depend only on registers that a function leaves alone.
std::vector<RuntimeAddress> stores_ahead(const DwarfRegisters& registers,
                                         const MemorySource& memory) {
  constexpr size_t kMostInstructions = 2000;
  struct Path {
    uint64_t pc;
    std::unordered_set<uint64_t> loaded;
  };
  std::vector<RuntimeAddress> stores;
  std::unordered_set<uint64_t> seen;
  std::vector<Path> paths = {{registers.pc().value, {}}};
  for (DecodingCpu cpu{registers}; !paths.empty() && seen.size() < kMostInstructions;) {
    Path path = std::move(paths.back());
    paths.pop_back();
    cpu.jump_to(path.pc);
    if (!seen.insert(path.pc).second || !cpu.fetch(memory)) continue;
    for (const auto& operand :
         std::span(cpu.operands).first(cpu.instruction.operand_count_visible)) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.actions == 0) continue;
      const uint64_t address = cpu.address_of(operand);
      if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) path.loaded.insert(address);
      if (!path.loaded.contains(address)) stores.emplace_back(address);
    }
    const ZydisInstructionCategory kind = cpu.instruction.meta.category;
    if (kind == ZYDIS_CATEGORY_COND_BR || (kind == ZYDIS_CATEGORY_UNCOND_BR && cpu.is_direct())) {
      paths.push_back({cpu.branch_target(), path.loaded});
    }
    if (kind != ZYDIS_CATEGORY_UNCOND_BR && kind != ZYDIS_CATEGORY_RET &&
        kind != ZYDIS_CATEGORY_CALL) {
      paths.push_back({cpu.registers.pc().value, std::move(path.loaded)});
    }
  }
  return stores;
}

}  // namespace sprof
