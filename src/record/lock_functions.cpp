#include "record/lock_functions.hpp"

#include <algorithm>
#include <map>

#include "arch/x86/instruction.hpp"

namespace sprof {
namespace {

constexpr size_t kMostFramesInLockFunction = 6;  // With the vdso's, on i386.

// Also under glibc's inner names, and those for a 64-bit time_t.
std::optional<LockFunction> lock_function_named(std::string_view name) {
  static const std::map<std::string_view, LockFunction> functions{
      {"pthread_mutex_lock", LockFunction::Mutex},
      {"pthread_mutex_timedlock", LockFunction::Mutex},
      {"pthread_mutex_clocklock", LockFunction::Mutex},
      {"pthread_rwlock_rdlock", LockFunction::ReadLock},
      {"pthread_rwlock_timedrdlock", LockFunction::ReadLock},
      {"pthread_rwlock_clockrdlock", LockFunction::ReadLock},
      {"pthread_rwlock_wrlock", LockFunction::WriteLock},
      {"pthread_rwlock_timedwrlock", LockFunction::WriteLock},
      {"pthread_rwlock_clockwrlock", LockFunction::WriteLock}};
  while (name.starts_with('_')) name.remove_prefix(1);
  if (name.ends_with("64")) name.remove_suffix(2);
  const auto found = functions.find(name);
  return found == functions.end() ? std::nullopt : std::optional(found->second);
}

// musl has the same functions, and other locks.
bool holds_glibc_threads(Binary& binary) {
  if (binary.soname() == "libc.so.6" || binary.soname() == "libpthread.so.0") return true;
  if (!binary.is_program() || !binary.needed_libraries().empty()) return false;
  const std::vector<FunctionSymbol>& functions = binary.functions();
  return std::any_of(functions.begin(), functions.end(), [](const FunctionSymbol& function) {
    return function.name == "__lll_lock_wait_private";
  });
}

// Timed, robust and priority locks wait in functions that are jumped to, which leaves the exported
// function off the stack. A stripped C library has no names for them.
std::vector<ElfRange> with_tail_callees(Binary& binary, ElfRange function) {
  std::vector<ElfRange> ranges{function};
  const Abi abi = abi_of_word_size(binary.word_size());
  for (ElfAddress next = function.start; next < function.end;) {
    const auto instruction = decode_instruction(abi, next, binary.bytes_at(next));
    if (!instruction) break;
    next = instruction->end();
    if (!instruction->is_direct_jump() || function.contains(instruction->target)) continue;
    if (const FunctionSymbol* callee = binary.function_at(instruction->target)) {
      ranges.push_back(callee->range);
    }
  }
  return ranges;
}

}  // namespace

const LockFunctions::Code& LockFunctions::code_of(ModuleId module) {
  const auto [entry, is_new] = code_.try_emplace(module);
  Binary* binary = modules_.modules()[module].binary.get();
  if (!is_new || binary == nullptr || !holds_glibc_threads(*binary)) return entry->second;
  for (const FunctionSymbol& symbol : binary->functions()) {
    const auto function = lock_function_named(symbol.name);
    if (!function) continue;
    for (const ElfRange range : with_tail_callees(*binary, symbol.range)) {
      entry->second.emplace_back(range, *function);
    }
  }
  return entry->second;
}

std::optional<LockFunction> LockFunctions::find(std::span<const Frame> leaf_first) {
  const size_t depth = std::min(leaf_first.size(), kMostFramesInLockFunction);
  for (size_t index = 0; index < depth; ++index) {
    const Frame& frame = leaf_first[index];
    // A signal's handler may wait for something else, on top of a lock function.
    if (frame.module == kNoModule || (index > 0 && !frame.follows_call)) break;
    const Code& code = code_of(frame.module);
    if (code.empty() && index > 0) break;  // The leaf may be in the vdso.
    for (const auto& [range, function] : code) {
      if (range.contains(frame.lookup_address())) return function;
    }
  }
  return std::nullopt;
}

}  // namespace sprof
