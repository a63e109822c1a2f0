#include "arch/x86/allocator_call.hpp"

#include <bit>
#include <cstring>

#include "arch/x86/stub_offsets.h"

namespace sprof {
namespace {

uint32_t hash_to_bits(uint64_t value, unsigned bits) {
  return static_cast<uint32_t>(value * STUB_HASH) >> (32 - bits);
}

uint64_t as_word(Abi abi, uint64_t value) {
  return abi == Abi::I386 ? static_cast<uint32_t>(value) : value;
}

}  // namespace

size_t HeapTables::size_class_of(uint64_t size) {
  return static_cast<size_t>(63 - std::countl_zero(size | 1)) / 4 % kSizeClasses;
}

uint32_t HeapTables::line_of(RuntimeAddress stub_stack_pointer) {
  return hash_to_bits(stub_stack_pointer.value >> HEAP_STACK_SHIFT, HEAP_LINE_BITS);
}

uint32_t HeapTables::bucket_of(RuntimeAddress block) {
  return hash_to_bits(block.value >> HEAP_BLOCK_SHIFT, HEAP_BUCKET_BITS);
}

std::optional<TrappedCall> TrappedCall::read(AllocatorCall kind, const Registers& at_trap,
                                             const Reader& read_memory) {
  enum Saved : size_t { kSi, kDx, kCx, kBx };  // From the stub's stack pointer upwards.
  const Abi abi = at_trap.abi();
  const size_t word = word_size(abi);
  const size_t return_slot = STUB_SKIPPED_STACK / word + STUB_SAVED_REGISTERS;
  TrappedCall call{.kind = kind,
                   .ran_countdown_out = as_word(abi, at_trap.raw.rcx) != 0,
                   .tables = RuntimeAddress(as_word(abi, at_trap.raw.rsi)),
                   .trap = at_trap.pc(),
                   .stub_sp = at_trap.sp()};

  std::array<uint8_t, STUB_SKIPPED_STACK + (STUB_SAVED_REGISTERS + 1) * sizeof(uint64_t)> stack{};
  const size_t words = return_slot + 1 + (abi == Abi::I386 ? call.arguments.size() : 0);
  if (!read_memory(at_trap.sp(), std::span(stack).first(words * word))) return std::nullopt;
  const auto slot = [&](size_t index) {
    uint64_t value = 0;
    std::memcpy(&value, &stack[index * word], word);
    return value;
  };

  if (abi == Abi::X86_64) {
    call.arguments = {at_trap.raw.rdi, slot(kSi), slot(kDx), slot(kCx)};
  } else {
    for (size_t index = 0; index < call.arguments.size(); ++index) {
      call.arguments[index] = slot(return_slot + 1 + index);
    }
  }
  Registers caller = at_trap;
  caller.raw.rbx = slot(kBx);
  caller.raw.rsi = slot(kSi);
  caller.raw.rip = slot(return_slot);
  caller.raw.rsp += (return_slot + 1) * word;
  call.caller = caller.dwarf();
  return call;
}

uint64_t TrappedCall::size() const {
  switch (kind) {
    case AllocatorCall::Malloc: return arguments[0];
    case AllocatorCall::Calloc: return as_word(caller.abi, arguments[0] * arguments[1]);
    case AllocatorCall::Memalign:
    case AllocatorCall::Realloc:
    case AllocatorCall::Mmap: return arguments[1];
    case AllocatorCall::PosixMemalign:
    case AllocatorCall::Mremap: return arguments[2];
    case AllocatorCall::ReallocArray: return as_word(caller.abi, arguments[1] * arguments[2]);
    case AllocatorCall::Free:
    case AllocatorCall::Munmap: break;
  }
  return 0;
}

}  // namespace sprof
