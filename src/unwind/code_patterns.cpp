#include "unwind/code_patterns.hpp"

#include <algorithm>
#include <array>

#include "arch/x86/code_idioms.hpp"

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

class BinaryCode : public CodeAround {
 public:
  BinaryCode(Binary& binary, ElfAddress address) : binary_(binary), address_(address) {}
  std::string_view from(size_t bytes_before) const override {
    return code_at(binary_, address_ - bytes_before);
  }

 private:
  Binary& binary_;
  ElfAddress address_;
};

Abi abi_of_code(const Binary& binary) {
  return abi_of_word_size(binary.word_size());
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
  // Stripped, and without unwind data.
  return !may_hold_halt(code_at(binary, entry).substr(0, address - entry));
}

// glibc's x86-64 __start_context has unwind data that describes a caller it does not have.
bool is_context_exit(Binary& binary, ElfAddress address) {
  return starts_like_context_exit(code_at(binary, address)) && starts_function(binary, address);
}

}  // namespace

bool follows_call(Binary& binary, ElfAddress address) {
  return follows_call_instruction(BinaryCode(binary, address));
}

bool follows_clone(Binary& binary, ElfAddress address) {
  return follows_clone_call(abi_of_code(binary), BinaryCode(binary, address));
}

bool starts_function(Binary& binary, ElfAddress address) {
  const FunctionSymbol* function = binary.function_at(address);
  return function != nullptr && function->range.start == address;
}

std::optional<int32_t> words_above_signal_context(Binary& binary, ElfAddress address) {
  return words_above_signal_context(abi_of_code(binary), code_at(binary, address));
}

bool is_signal_trampoline(Binary& binary, ElfAddress address) {
  return words_above_signal_context(binary, address).has_value();
}

bool is_first_frame(Binary& binary, ElfAddress address, bool has_cfi) {
  if (binary.is_go() && is_named_one_of(binary, address, kFirstGoFunctions)) return true;
  if (is_entry_code(binary, address, has_cfi) ||
      is_musl_thread_start(abi_of_code(binary), BinaryCode(binary, address))) {
    return true;
  }
  return has_cfi ? is_context_exit(binary, address)
                 : is_named_one_of(binary, address, kFirstFunctionsWithoutCfi);
}

}  // namespace sprof
