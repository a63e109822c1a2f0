#include "arch/x86/code_idioms.hpp"

#include <algorithm>
#include <array>

#include "arch/x86/syscalls.hpp"

namespace sprof {
namespace {

using namespace std::string_view_literals;

// The length of "call *OPERAND" (ff /2) at the start of `code`; zero for anything else.
size_t indirect_call_size(std::string_view text) {
  const std::span code(reinterpret_cast<const uint8_t*>(text.data()), text.size());
  if (code.size() < 2 || code[0] != 0xff || (code[1] & 0x38) != 0x10) return 0;
  const unsigned mode = code[1] >> 6;
  if (mode == 3) return 2;
  const bool has_index = (code[1] & 7) == 4;
  const unsigned base = has_index && code.size() > 2 ? code[2] & 7U : code[1] & 7U;
  const size_t displacement = mode == 1 ? 1 : (mode == 2 || base == 5 ? 4 : 0);
  return (has_index ? 3 : 2) + displacement;
}

}  // namespace

bool follows_call_instruction(const CodeAround& code) {
  if (code.from(5).starts_with('\xe8')) return true;
  for (const size_t size : {2U, 3U, 4U, 6U, 7U}) {
    if (indirect_call_size(code.from(size)) == size) return true;
  }
  return false;
}

// A system call whose result is tested at once, and soon after that a call through a register.
bool follows_clone_call(Abi abi, const CodeAround& around) {
  constexpr size_t kBefore = 12;
  const std::string_view code = around.from(kBefore);
  const size_t call = code.substr(0, kBefore).rfind(syscall_instruction(abi));
  if (call == std::string_view::npos) return false;
  const std::string_view after = code.substr(call + 2, 48);
  const auto is_register_call = [](char opcode, char operand) {
    return opcode == '\xff' && (static_cast<uint8_t>(operand) & 0xf8) == 0xd0;
  };
  return after.substr(0, 8).find("\x85\xc0") != std::string_view::npos &&
         std::adjacent_find(after.begin(), after.end(), is_register_call) != after.end();
}

// A new thread of musl clears the frame pointer, calls its function, and exits: a system call with
// hlt after it. Any unwind data here describes the parent.
bool is_musl_thread_start(Abi abi, const CodeAround& code) {
  constexpr size_t kBefore = 8;
  constexpr size_t kAfter = 12;
  const std::string_view exit = abi == Abi::X86_64 ? "\x0f\x05\xf4" : "\xcd\x80\xf4";
  return code.from(0).substr(0, kAfter).find(exit) != std::string_view::npos &&
         code.from(kBefore).substr(0, kBefore).find("\x31\xed") != std::string_view::npos;
}

bool may_hold_halt(std::string_view code) {
  return code.find('\xf4') != std::string_view::npos;
}

bool starts_like_context_exit(std::string_view code) {
  constexpr std::string_view kEndbr = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kRestoreStack = "\x48\x89\xdc";  // mov %rbx,%rsp
  if (code.starts_with(kEndbr)) code.remove_prefix(kEndbr.size());
  return code.starts_with(kRestoreStack);
}

// On i386 the handler's arguments and the segment registers come first, and for rt_sigreturn the
// siginfo_t too.
std::optional<int32_t> words_above_signal_context(Abi abi, std::string_view code) {
  if (abi == Abi::X86_64) {
    // mov $SYS_rt_sigreturn,%rax; syscall
    return code.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ? std::optional(5) : std::nullopt;
  }
  if (code.starts_with("\xb8\xad\0\0\0\xcd\x80"sv)) return 44;
  // pop %eax; mov $SYS_sigreturn,%eax; int $0x80
  return code.starts_with("\x58\xb8\x77\0\0\0\xcd\x80"sv) ? std::optional(5) : std::nullopt;
}

// As in ucontext_t. On i386 two words about the trap precede the last.
std::span<const unsigned> signal_context_registers(Abi abi) {
  static constexpr std::array<unsigned, 17> kOrder64 = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                                        4, 6, 3,  1,  0,  2,  7,  16};
  static constexpr std::array<unsigned, 11> kOrder32 = {7, 6, 5, 4, 3, 2, 1, 0, 8, 8, 8};
  if (abi == Abi::X86_64) return kOrder64;
  return kOrder32;
}

}  // namespace sprof
