#include "unwind/code_patterns.hpp"

#include <algorithm>
#include <array>

namespace sprof {
namespace {

using namespace std::string_view_literals;

// Go switches stacks in these. Below them lies nothing of the stack that was sampled.
constexpr std::array kFirstGoFunctions = {
    "runtime.goexit"sv,     "runtime.mstart"sv,    "runtime.rt0_go"sv,
    "runtime.mcall"sv,      "runtime.morestack"sv, "runtime.systemstack"sv,
    "runtime.asmcgocall"sv, "runtime.clone"sv,     "runtime.nanotime1"sv,
    "runtime.walltime"sv,   "time.now"sv};

// Where the coroutines of glibc and Boost return to.
constexpr std::array kFirstFunctionsWithoutCfi = {"makecontext"sv, "__start_context"sv,
                                                  "make_fcontext"sv};

std::string_view code_at(Binary& binary, ElfAddress address) {
  const std::span<const uint8_t> bytes = binary.bytes_at(address);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// The length of "call *OPERAND" (ff /2) at the start of `code`; zero for anything else.
size_t indirect_call_size(std::span<const uint8_t> code) {
  if (code.size() < 2 || code[0] != 0xff || (code[1] & 0x38) != 0x10) return 0;
  const unsigned mode = code[1] >> 6;
  if (mode == 3) return 2;
  const bool has_index = (code[1] & 7) == 4;
  const unsigned base = has_index && code.size() > 2 ? code[2] & 7U : code[1] & 7U;
  const size_t displacement = mode == 1 ? 1 : (mode == 2 || base == 5 ? 4 : 0);
  return (has_index ? 3 : 2) + displacement;
}

bool is_named_one_of(Binary& binary, ElfAddress address, std::span<const std::string_view> names) {
  const FunctionSymbol* function = binary.function_at(address);
  if (function == nullptr) return false;
  std::string_view name = function->name;
  if (name.ends_with(".abi0")) name.remove_suffix(5);
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The loader's _start runs on into _dl_start_user, and neither need have unwind data.
bool is_entry_code(Binary& binary, ElfAddress address, bool has_cfi) {
  constexpr uint64_t kLongestWithoutCfi = 128;
  constexpr uint64_t kLongestWithCfi = 4096;
  const ElfAddress entry = binary.entry_point();
  if (address - entry >= (has_cfi ? kLongestWithCfi : kLongestWithoutCfi)) return false;
  // Older linkers give every library an entry point: whatever comes first in it.
  const bool is_loader = binary.is_loader();
  if (!binary.is_program() && !is_loader) return false;
  for (const ElfRange range : binary.frame_ranges()) {
    if (range.contains(entry)) return range.contains(address);
    if (range.start > entry && range.start <= address) return false;
  }
  if (is_loader) return true;
  const FunctionSymbol* function = binary.function_at(entry);
  if (function != nullptr) return function->range.contains(address);
  // Stripped, and without unwind data: start-up code ends in hlt.
  return code_at(binary, entry).substr(0, address - entry).find('\xf4') == std::string_view::npos;
}

// glibc's x86-64 __start_context has unwind data that describes a caller it does not have.
bool is_context_exit(Binary& binary, ElfAddress address) {
  constexpr std::string_view kEndbr = "\xf3\x0f\x1e\xfa";
  constexpr std::string_view kRestoreStack = "\x48\x89\xdc";  // mov %rbx,%rsp
  std::string_view code = code_at(binary, address);
  if (code.starts_with(kEndbr)) code.remove_prefix(kEndbr.size());
  return code.starts_with(kRestoreStack) && starts_function(binary, address);
}

// A new thread of musl clears the frame pointer, calls its function, and exits: a system call with
// hlt after it. Any unwind data here describes the parent.
bool is_musl_thread_start(Binary& binary, ElfAddress address) {
  constexpr size_t kBefore = 8;
  constexpr size_t kAfter = 12;
  const std::string_view exit = binary.word_size() == 8 ? "\x0f\x05\xf4" : "\xcd\x80\xf4";
  return code_at(binary, address).substr(0, kAfter).find(exit) != std::string_view::npos &&
         code_at(binary, address - kBefore).substr(0, kBefore).find("\x31\xed") !=
             std::string_view::npos;
}

}  // namespace

bool follows_call(Binary& binary, ElfAddress address) {
  if (code_at(binary, address - 5).starts_with('\xe8')) return true;
  for (const size_t size : {2U, 3U, 4U, 6U, 7U}) {
    if (indirect_call_size(binary.bytes_at(address - size)) == size) return true;
  }
  return false;
}

// A system call whose result is tested at once, and soon after that a call through a register.
bool follows_clone(Binary& binary, ElfAddress address) {
  constexpr size_t kBefore = 12;
  const std::string_view code = code_at(binary, address - kBefore);
  const size_t call =
      code.substr(0, kBefore).rfind(binary.word_size() == 8 ? "\x0f\x05" : "\xcd\x80");
  if (call == std::string_view::npos) return false;
  const std::string_view after = code.substr(call + 2, 48);
  const auto is_register_call = [](char opcode, char operand) {
    return opcode == '\xff' && (static_cast<uint8_t>(operand) & 0xf8) == 0xd0;
  };
  return after.substr(0, 8).find("\x85\xc0") != std::string_view::npos &&
         std::adjacent_find(after.begin(), after.end(), is_register_call) != after.end();
}

bool starts_function(Binary& binary, ElfAddress address) {
  const FunctionSymbol* function = binary.function_at(address);
  return function != nullptr && function->range.start == address;
}

// On i386 the handler's arguments and the segment registers come first, and for rt_sigreturn the
// siginfo_t too.
std::optional<int32_t> words_above_signal_context(Binary& binary, ElfAddress address) {
  const std::string_view code = code_at(binary, address);
  if (binary.word_size() == 8) {
    // mov $SYS_rt_sigreturn,%rax; syscall
    return code.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv) ? std::optional(5) : std::nullopt;
  }
  if (code.starts_with("\xb8\xad\0\0\0\xcd\x80"sv)) return 44;
  // pop %eax; mov $SYS_sigreturn,%eax; int $0x80
  return code.starts_with("\x58\xb8\x77\0\0\0\xcd\x80"sv) ? std::optional(5) : std::nullopt;
}

bool is_signal_trampoline(Binary& binary, ElfAddress address) {
  return words_above_signal_context(binary, address).has_value();
}

bool is_first_frame(Binary& binary, ElfAddress address, bool has_cfi) {
  if (binary.is_go() && is_named_one_of(binary, address, kFirstGoFunctions)) return true;
  if (is_entry_code(binary, address, has_cfi) || is_musl_thread_start(binary, address)) return true;
  return has_cfi ? is_context_exit(binary, address)
                 : is_named_one_of(binary, address, kFirstFunctionsWithoutCfi);
}

}  // namespace sprof
