#include "arch/x86/stub_template.hpp"

#include <array>
#include <cassert>
#include <cstring>

#include "arch/x86/allocator_call.hpp"
#include "arch/x86/instruction.hpp"
#include "arch/x86/stub_offsets.h"

extern "C" const uint8_t sprof_stub_pieces_64[];
extern "C" const uint8_t sprof_stub_pieces_32[];

namespace sprof {
namespace {

constexpr size_t kPieceCount = static_cast<size_t>(Piece::FirstAllocatorCall) + kAllocatorCallCount;

// The templates move the stack pointer only by push, pop and `lea sp, [sp+N]`.
int bytes_pushed_by(Abi abi, const Instruction& instruction, std::span<const uint8_t> bytes) {
  const auto word = static_cast<int>(word_size(abi));
  if (instruction.length == 1 && (instruction.opcode & 0xf8) == 0x50) return word;
  if (instruction.length == 1 && (instruction.opcode & 0xf8) == 0x58) return -word;
  if (!instruction.is_lea) return 0;
  const uint8_t modrm = bytes[bytes[0] == instruction.opcode ? 1 : 2];
  return (modrm >> 3 & 7) == 4 ? -static_cast<int32_t>(instruction.displacement) : 0;
}

StubTemplate study_template(Abi abi, std::span<const uint8_t> bytes) {
  StubTemplate result{bytes};
  for (uint32_t offset = 0; offset < bytes.size();) {
    const auto rest = bytes.subspan(offset);
    const auto instruction = decode_instruction(abi, ElfAddress(), rest);
    assert(instruction);
    offset += instruction->length;
    if (rest[0] == kInt3) result.after_trap = offset;
    const int pushed = bytes_pushed_by(abi, *instruction, rest);
    if (pushed != 0) result.stack_moves.push_back({offset, pushed});
  }
  for (uint32_t offset = 0; offset + 4 <= bytes.size(); ++offset) {
    uint32_t value = 0;
    std::memcpy(&value, &bytes[offset], sizeof value);
    if (value >= HOLE_CONTROL && value <= HOLE_SEED) result.holes.push_back({offset, value});
  }
  return result;
}

std::array<StubTemplate, kPieceCount> study_templates(Abi abi, const uint8_t* next) {
  std::array<StubTemplate, kPieceCount> templates;
  for (StubTemplate& each : templates) {
    const size_t length = next[0] | size_t{next[1]} << 8;
    each = study_template(abi, {next + 2, length});
    next += 2 + length;
  }
  return templates;
}

}  // namespace

const StubTemplate& StubTemplate::of(Abi abi, Piece piece) {
  static const auto wide = study_templates(Abi::X86_64, sprof_stub_pieces_64);
  static const auto narrow = study_templates(Abi::I386, sprof_stub_pieces_32);
  return (abi == Abi::X86_64 ? wide : narrow)[static_cast<size_t>(piece)];
}

}  // namespace sprof
