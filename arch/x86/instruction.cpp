#include "arch/x86/instruction.hpp"

#include <Zydis/Zydis.h>

#include <algorithm>
#include <string_view>

namespace sprof {
namespace {

static_assert(kStatusFlags == (ZYDIS_CPUFLAG_CF | ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF |
                               ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF));

ZydisDecoder make_decoder(ZydisMachineMode mode, ZydisStackWidth width) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, mode, width);
  return decoder;
}

const ZydisDecoder& decoder_for(Abi abi) {
  static const ZydisDecoder wide = make_decoder(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  static const ZydisDecoder narrow =
      make_decoder(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
  return abi == Abi::X86_64 ? wide : narrow;
}

Flow flow_of(const ZydisDecodedInstruction& decoded) {
  const bool is_direct = decoded.raw.imm[0].is_relative != 0;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_JMP: return is_direct ? Flow::Jump : Flow::IndirectJump;
    case ZYDIS_MNEMONIC_CALL: return is_direct ? Flow::Call : Flow::IndirectCall;
    case ZYDIS_MNEMONIC_RET: return Flow::Return;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT: return Flow::SystemCall;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT: return Flow::Stop;
    default: return is_direct ? Flow::Branch : Flow::Next;
  }
}

bool can_move(Abi abi, const ZydisDecodedInstruction& decoded, const Instruction& instruction) {
  if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) return false;
  // The kernel returns from sysenter to a fixed place in the vdso.
  if (decoded.mnemonic == ZYDIS_MNEMONIC_SYSENTER) return false;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_XBEGIN) return false;
  const bool is_plain = instruction.flow == Flow::Next || instruction.flow == Flow::SystemCall;
  if (!is_plain && decoded.operand_width == 16) return false;
  return instruction.rip_offset == 0 || decoded.address_width == 8 * word_size(abi);
}

// GNU as pads i386 code with `lea esi, [esi+0]` and `mov esi, esi`.
bool is_legacy_filler(const ZydisDecodedInstruction& decoded) {
  const auto& raw = decoded.raw;
  if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV) {
    return decoded.opcode == 0x89 && raw.modrm.mod == 3 && raw.modrm.reg == raw.modrm.rm;
  }
  if (decoded.mnemonic != ZYDIS_MNEMONIC_LEA || raw.disp.value != 0) return false;
  if (raw.modrm.rm != 4) return raw.modrm.rm == raw.modrm.reg;
  return raw.sib.index == 4 && raw.sib.base == raw.modrm.reg;
}

// By a constant that is not zero, even once the processor has masked it.
bool surely_shifts(const ZydisDecodedInstruction& decoded) {
  if (decoded.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT) return false;
  const bool is_by_one = (decoded.opcode & 0xfe) == 0xd0;
  const bool is_by_immediate = (decoded.opcode & 0xfe) == 0xc0;
  const uint64_t mask = decoded.operand_width == 64 ? 63 : 31;
  return is_by_one || (is_by_immediate && (decoded.raw.imm[0].value.u & mask) != 0);
}

void note_flag_use(const ZydisDecodedInstruction& decoded, Instruction& instruction) {
  const ZydisAccessedFlags* flags = decoded.cpu_flags;
  if (flags == nullptr) return;
  // A shift by zero and a repeat of zero times leave the flags as they were.
  const ZydisInstructionCategory category = decoded.meta.category;
  const bool may_skip = (category == ZYDIS_CATEGORY_SHIFT && !surely_shifts(decoded)) ||
                        category == ZYDIS_CATEGORY_ROTATE || category == ZYDIS_CATEGORY_STRINGOP;
  const auto written = flags->modified | flags->set_0 | flags->set_1 | flags->undefined;
  instruction.flags_read = flags->tested & kStatusFlags;
  if (!may_skip && instruction.flow == Flow::Next)
    instruction.flags_written = written & kStatusFlags;
}

std::string_view as_text(std::span<const uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace

std::optional<Instruction> decode_instruction(Abi abi, ElfAddress address,
                                              std::span<const uint8_t> bytes) {
  ZydisDecodedInstruction decoded;
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder_for(abi), nullptr, bytes.data(),
                                                bytes.size(), &decoded))) {
    return std::nullopt;
  }
  Instruction instruction;
  instruction.address = address;
  instruction.length = decoded.length;
  instruction.opcode = decoded.opcode;
  instruction.flow = flow_of(decoded);
  const auto& raw = decoded.raw;
  if (raw.imm[0].is_relative != 0) {
    instruction.target = instruction.end() + raw.imm[0].value.u;
    if (abi == Abi::I386) instruction.target.value &= UINT32_MAX;
  } else {
    instruction.immediate = static_cast<uint32_t>(raw.imm[0].value.u);
    if ((decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0 && abi == Abi::X86_64) {
      instruction.rip_offset = raw.disp.offset;
      instruction.target = instruction.end() + static_cast<uint64_t>(raw.disp.value);
    } else {
      instruction.displacement = static_cast<uint32_t>(raw.disp.value);
    }
  }
  instruction.is_movable = can_move(abi, decoded, instruction);
  instruction.is_filler = decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
                          decoded.mnemonic == ZYDIS_MNEMONIC_INT3 ||
                          (abi == Abi::I386 && is_legacy_filler(decoded));
  instruction.is_lea = decoded.mnemonic == ZYDIS_MNEMONIC_LEA;
  constexpr uint8_t kStackPointer = 4;
  const bool is_to_stack_pointer =
      decoded.raw.modrm.mod == 3 && decoded.raw.modrm.rm == kStackPointer;
  instruction.is_add = decoded.mnemonic == ZYDIS_MNEMONIC_ADD && !is_to_stack_pointer;
  note_flag_use(decoded, instruction);
  return instruction;
}

unsigned memory_operand_size(Abi abi, std::span<const uint8_t> bytes) {
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder_for(abi), bytes.data(), bytes.size(), &decoded,
                                         operands))) {
    return 0;
  }
  for (const ZydisDecodedOperand& operand : std::span(operands, decoded.operand_count_visible)) {
    const bool is_memory = operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
    if (is_memory && operand.mem.type != ZYDIS_MEMOP_TYPE_AGEN) return operand.size / 8U;
  }
  return 0;
}

std::optional<Reencoded> reencode_operand(Abi abi, std::span<const uint8_t> bytes, OperandUse use,
                                          unsigned pushed) {
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  ZydisEncoderRequest request;
  if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder_for(abi), bytes.data(), bytes.size(), &decoded,
                                         operands)) ||
      ZYAN_FAILED(ZydisEncoderDecodedInstructionToEncoderRequest(
          &decoded, operands, decoded.operand_count_visible, &request))) {
    return std::nullopt;
  }
  ZydisEncoderOperand& source = request.operands[0];
  if (source.mem.base == ZYDIS_REGISTER_RSP || source.mem.base == ZYDIS_REGISTER_ESP) {
    source.mem.displacement += pushed;
  }
  request.prefixes &= ZYDIS_ATTRIB_HAS_SEGMENT_FS | ZYDIS_ATTRIB_HAS_SEGMENT_GS;
  request.mnemonic = ZYDIS_MNEMONIC_JMP;
  if (use == OperandUse::LoadIntoDx) {
    request.mnemonic = ZYDIS_MNEMONIC_MOV;
    request.branch_type = ZYDIS_BRANCH_TYPE_NONE;
    request.branch_width = ZYDIS_BRANCH_WIDTH_NONE;
    request.operand_count = 2;
    request.operands[1] = source;
    request.operands[0] = {};
    request.operands[0].type = ZYDIS_OPERAND_TYPE_REGISTER;
    request.operands[0].reg.value = abi == Abi::X86_64 ? ZYDIS_REGISTER_RDX : ZYDIS_REGISTER_EDX;
  }
  Reencoded result{std::vector<uint8_t>(ZYDIS_MAX_INSTRUCTION_LENGTH)};
  ZyanUSize length = result.bytes.size();
  if (ZYAN_FAILED(ZydisEncoderEncodeInstruction(&request, result.bytes.data(), &length))) {
    return std::nullopt;
  }
  result.bytes.resize(length);
  const auto check = decode_instruction(abi, ElfAddress(), result.bytes);
  if (!check) return std::nullopt;
  result.rip_offset = check->rip_offset;
  return result;
}

std::optional<uint8_t> pc_thunk_register(Abi abi, std::span<const uint8_t> bytes) {
  if (abi != Abi::I386 || bytes.size() < 4) return std::nullopt;
  if (bytes[0] != 0x8b || (bytes[1] & 0xc7) != 0x04 || bytes[2] != 0x24 || bytes[3] != 0xc3) {
    return std::nullopt;
  }
  return static_cast<uint8_t>(bytes[1] >> 3);
}

bool starts_with_frame_setup(Abi abi, std::span<const uint8_t> bytes) {
  std::string_view code = as_text(bytes);
  if (code.size() >= 4 && code.starts_with("\xf3\x0f\x1e")) code.remove_prefix(4);  // endbr
  return code.starts_with(abi == Abi::X86_64 ? "\x55\x48\x89\xe5" : "\x55\x89\xe5");
}

bool is_safe_to_step(const Instruction& instruction, uint8_t first_byte) {
  constexpr uint8_t kPushf = 0x9c;
  constexpr uint8_t kPopf = 0x9d;
  return instruction.flow != Flow::SystemCall && first_byte != kInt3 &&
         !(instruction.length <= 2 &&
           (instruction.opcode == kPushf || instruction.opcode == kPopf));
}

bool may_repeat(const Instruction& instruction) {
  return instruction.flow == Flow::Next && instruction.opcode >= 0xa4 && instruction.opcode <= 0xaf;
}

uint64_t encode_jump(ElfAddress from, ElfAddress to, unsigned size) {
  return (to - (from + size)) << 8 | (size == kJumpSize ? kJumpOpcode : kShortJumpOpcode);
}

}  // namespace sprof
