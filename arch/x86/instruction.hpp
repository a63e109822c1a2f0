#pragma once

#include <optional>
#include <span>
#include <vector>

#include "arch/x86/abi.hpp"
#include "base/address.hpp"

namespace sprof {

constexpr uint8_t kInt3 = 0xcc;
constexpr uint8_t kJumpOpcode = 0xe9;
constexpr uint8_t kShortJumpOpcode = 0xeb;
constexpr uint16_t kRdtsc = 0x310f;  // As it lies in memory.
constexpr unsigned kJumpSize = 5;
constexpr unsigned kShortJumpSize = 2;
constexpr uint16_t kStatusFlags = 0x8d5;  // CF, PF, AF, ZF, SF and OF, at their places in EFLAGS.

// Where control goes after an instruction.
enum class Flow : uint8_t {
  Next,
  Branch,  // Conditional.
  Jump,
  IndirectJump,
  Call,
  IndirectCall,
  Return,
  SystemCall,
  Stop,  // ud2 and hlt.
};

// What planning and relocation need to know of one instruction.
struct Instruction {
  ElfAddress address;
  ElfAddress target;  // Of a direct transfer, or of a RIP-relative operand.
  uint32_t displacement = 0;
  uint32_t immediate = 0;
  uint16_t flags_read = 0;     // Of kStatusFlags.
  uint16_t flags_written = 0;  // Whatever its operands are.
  uint8_t length = 0;
  uint8_t opcode = 0;
  uint8_t rip_offset = 0;  // Where a RIP-relative displacement starts; 0 if there is none.
  Flow flow = Flow::Next;
  bool is_movable : 1 = true;  // It can be made to work at another address.
  bool is_filler : 1 = false;  // What assemblers and linkers pad with.
  bool is_lea : 1 = false;
  bool is_add : 1 = false;

  ElfAddress end() const { return address + length; }
  bool is_call() const { return flow == Flow::Call || flow == Flow::IndirectCall; }
  bool is_direct_jump() const { return flow == Flow::Branch || flow == Flow::Jump; }
  bool has_direct_target() const { return is_direct_jump() || flow == Flow::Call; }

  // The next instruction's address outlives this one, on the stack or in the kernel.
  bool leaves_return_address() const { return is_call() || flow == Flow::SystemCall; }
  bool continues() const {
    return flow == Flow::Next || flow == Flow::Branch || leaves_return_address();
  }
};

std::optional<Instruction> decode_instruction(Abi abi, ElfAddress address,
                                              std::span<const uint8_t> bytes);

// How many bytes its memory operand covers; zero if it has none, or only forms an address.
unsigned memory_operand_size(Abi abi, std::span<const uint8_t> bytes);

// A single step would sleep in a system call, swallow the program's own trap, or leave the trap
// flag in pushed flags.
bool is_safe_to_step(const Instruction& instruction, uint8_t first_byte);

// A string instruction, of which a single step does only one turn.
bool may_repeat(const Instruction& instruction);

// A jump of kJumpSize or kShortJumpSize bytes, with its first byte lowest.
uint64_t encode_jump(ElfAddress from, ElfAddress to, unsigned size);

// An indirect jump or call, made into another instruction with the same operand.
struct Reencoded {
  std::vector<uint8_t> bytes;
  uint8_t rip_offset = 0;
};

enum class OperandUse { JumpThere, LoadIntoDx };

// `pushed` is how far the stack pointer has moved down since the original would have run.
std::optional<Reencoded> reencode_operand(Abi abi, std::span<const uint8_t> bytes, OperandUse use,
                                          unsigned pushed);

// The register that i386's `mov reg, [esp]; ret` loads, if these bytes are that function.
std::optional<uint8_t> pc_thunk_register(Abi abi, std::span<const uint8_t> bytes);

// Whether a function starts by setting up a frame pointer, as unoptimised code does.
bool starts_with_frame_setup(Abi abi, std::span<const uint8_t> bytes);

}  // namespace sprof
