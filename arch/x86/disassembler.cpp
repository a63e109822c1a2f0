#include "arch/x86/disassembler.hpp"

#include <Zydis/Zydis.h>

#include <array>

namespace sprof {

DisassembledInstruction disassemble(Abi abi, std::span<const uint8_t> bytes, ElfAddress address) {
  const bool is_wide = abi == Abi::X86_64;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                   is_wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  ZydisDecodedInstruction decoded;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands{};
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(), &decoded,
                                         operands.data()))) {
    return {};
  }

  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                            ZYDIS_PADDING_DISABLED);
  std::array<char, 256> text{};
  ZydisFormatterFormatInstruction(&formatter, &decoded, operands.data(),
                                  decoded.operand_count_visible, text.data(), text.size(),
                                  address.value, nullptr);
  ZyanU64 target = 0;
  if (operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative) {
    ZydisCalcAbsoluteAddress(&decoded, operands.data(), address.value, &target);
  }
  return {decoded.length, text.data(), ElfAddress(target)};
}

}  // namespace sprof
