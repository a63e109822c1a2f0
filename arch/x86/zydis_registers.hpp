#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <optional>

#include "arch/x86/abi.hpp"

namespace sprof {

// The DWARF number of the general register that `name` is, or is a part of.
inline std::optional<unsigned> dwarf_number_of(Abi abi, ZydisRegister name) {
  constexpr std::array<unsigned, 8> kDwarfOrder64 = {0, 2, 1, 3, 7, 6, 4, 5};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
  const auto id = static_cast<unsigned>(whole - ZYDIS_REGISTER_RAX);
  return abi == Abi::X86_64 && id < kDwarfOrder64.size() ? kDwarfOrder64[id] : id;
}

inline ZydisDecoder zydis_decoder_for(Abi abi) {
  const bool is_64_bit = abi == Abi::X86_64;
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                   is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
  return decoder;
}

}  // namespace sprof
