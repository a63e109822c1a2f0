#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "arch/x86/abi.hpp"

// Instruction sequences that tell an unwinder what unwind data leaves unsaid.
namespace sprof {

// The bytes from some distance before the address in question on; empty if there are none.
class CodeAround {
 public:
  virtual ~CodeAround() = default;
  virtual std::string_view from(size_t bytes_before) const = 0;
};

bool follows_call_instruction(const CodeAround& code);
bool follows_clone_call(Abi abi, const CodeAround& around);  // Within a few instructions.
bool is_musl_thread_start(Abi abi, const CodeAround& code);

bool may_hold_halt(std::string_view code);  // Start-up code ends in hlt.
bool starts_like_context_exit(std::string_view code);

// At a signal trampoline, how many words lie on the stack above the interrupted registers.
std::optional<int32_t> words_above_signal_context(Abi abi, std::string_view code);

// The DWARF number of the register in each word from there on.
std::span<const unsigned> signal_context_registers(Abi abi);

}  // namespace sprof
