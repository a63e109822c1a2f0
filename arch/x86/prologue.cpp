#include "arch/x86/prologue.hpp"

#include <Zydis/Zydis.h>

#include <array>

namespace sprof {

std::optional<uint64_t> frame_size_below_frame_pointer(Abi abi, std::span<const uint8_t> code) {
  constexpr int kLongestPrologue = 40;
  const bool is_64 = abi == Abi::X86_64;
  const ZydisRegister sp = is_64 ? ZYDIS_REGISTER_RSP : ZYDIS_REGISTER_ESP;
  const ZydisRegister fp = is_64 ? ZYDIS_REGISTER_RBP : ZYDIS_REGISTER_EBP;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                   is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  std::optional<uint64_t> size;
  ZydisDecodedInstruction instruction;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands;
  for (int count = 0; count < kLongestPrologue; ++count, code = code.subspan(instruction.length)) {
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction,
                                             operands.data())) ||
        instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) {
      break;
    }
    const auto is = [&](unsigned index, ZydisRegister wanted) {
      return index < instruction.operand_count_visible &&
             operands[index].type == ZYDIS_OPERAND_TYPE_REGISTER &&
             operands[index].reg.value == wanted;
    };
    if (instruction.mnemonic == ZYDIS_MNEMONIC_MOV && is(0, fp) && is(1, sp)) {
      size = 0;
    } else if (size && instruction.mnemonic == ZYDIS_MNEMONIC_PUSH) {
      *size += word_size(abi);
    } else if (size && is(0, sp)) {
      const bool subtracts = instruction.mnemonic == ZYDIS_MNEMONIC_SUB;
      if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
          (!subtracts && instruction.mnemonic != ZYDIS_MNEMONIC_ADD)) {
        return std::nullopt;
      }
      *size += subtracts ? operands[1].imm.value.u : -operands[1].imm.value.u;
    }
  }
  return size;
}

}  // namespace sprof
