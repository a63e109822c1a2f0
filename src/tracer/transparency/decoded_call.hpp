#pragma once

#include <array>
#include <string_view>

#include "arch/x86/registers.hpp"
#include "os/target_memory.hpp"
#include "os/thread_files.hpp"

namespace sprof {

// A system call with i386's socketcall and ipc unwrapped.
struct DecodedCall {
  std::string_view name;
  std::array<uint64_t, 6> arguments{};
  bool is_wrapped = false;
};

DecodedCall decode_call(Abi abi, const Sleep& sleep, const TargetMemory& memory);
DecodedCall decode_call(const Registers& registers, const TargetMemory& memory);

// Whether a call that usually sleeps, such as poll or futex, goes by this name.
bool is_waiting_call(std::string_view name);

}  // namespace sprof
