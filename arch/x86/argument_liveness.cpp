#include "arch/x86/argument_liveness.hpp"

#include <array>
#include <set>
#include <vector>

#include "arch/x86/instruction.hpp"
#include "arch/x86/zydis_registers.hpp"

namespace sprof {
namespace {

enum class RegisterUse { None, Read, Replaced };

RegisterUse use_of(ZydisRegister wanted, std::span<const uint8_t> bytes) {
  static const ZydisDecoder decoder = zydis_decoder_for(Abi::X86_64);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoded, operands.data());
  const auto is_wanted = [&](ZydisRegister name) {
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) == wanted;
  };
  const bool clears = decoded.mnemonic == ZYDIS_MNEMONIC_XOR &&
                      operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                      operands[0].reg.value == operands[1].reg.value;
  RegisterUse use = RegisterUse::None;
  for (const ZydisDecodedOperand& operand : std::span(operands).first(decoded.operand_count)) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
        (is_wanted(operand.mem.base) || is_wanted(operand.mem.index))) {
      return RegisterUse::Read;
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || !is_wanted(operand.reg.value)) continue;
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0 && !clears) {
      return RegisterUse::Read;
    }
    if ((operand.actions & ZYDIS_OPERAND_ACTION_WRITE) != 0 && operand.size >= 32) {
      use = RegisterUse::Replaced;
    }
  }
  return use;
}

}  // namespace

bool call_argument_is_dead(const CodeSource& read_code, RuntimeAddress pc, unsigned index) {
  constexpr std::array kArguments{ZYDIS_REGISTER_RDI, ZYDIS_REGISTER_RSI, ZYDIS_REGISTER_RDX,
                                  ZYDIS_REGISTER_R10, ZYDIS_REGISTER_R8,  ZYDIS_REGISTER_R9};
  constexpr size_t kMostInstructions = 300;
  const ZydisRegister wanted = kArguments.at(index);
  std::set<uint64_t> seen;
  for (std::vector<uint64_t> pending{pc.value}; !pending.empty();) {
    const uint64_t address = pending.back();
    pending.pop_back();
    if (!seen.insert(address).second) continue;
    std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> buffer{};
    const auto bytes = std::span(buffer).first(read_code(RuntimeAddress(address), buffer));
    const auto instruction = decode_instruction(Abi::X86_64, ElfAddress(address), bytes);
    if (!instruction || bytes[0] == kInt3 || seen.size() > kMostInstructions) return false;
    const RegisterUse use = use_of(wanted, bytes);
    if (use == RegisterUse::Read) return false;
    // A function takes no argument in R10, and need not preserve it.
    if (use == RegisterUse::Replaced || (instruction->is_call() && wanted == ZYDIS_REGISTER_R10)) {
      continue;
    }
    const Flow flow = instruction->flow;
    if (flow == Flow::SystemCall || flow == Flow::IndirectJump || flow == Flow::IndirectCall) {
      return false;
    }
    if (instruction->has_direct_target()) pending.push_back(instruction->target.value);
    if (instruction->continues()) pending.push_back(instruction->end().value);
  }
  return true;
}

}  // namespace sprof
