#include "os/glibc_locks.hpp"

#include <linux/futex.h>

#include <array>

namespace sprof {
namespace {

constexpr uint32_t kFutexLockPi2 = 13;  // Since Linux 5.14.

// In a mutex's first word. Above these bits, one with a priority ceiling keeps that.
constexpr uint32_t kMutexStateMask = (1U << 19) - 1;
constexpr uint32_t kMutexContended = 2;

// In a rwlock's first word: it is a writer's turn, and a writer has it.
constexpr uint32_t kRwlockHeldByWriter = 3;
// In the word on which its readers wait, and in that of its writers: taken, and waited for.
constexpr uint32_t kRwlockContended = 3;

std::optional<pid_t> as_thread_id(uint32_t word) {
  return word != 0 && word <= FUTEX_TID_MASK ? std::optional(static_cast<pid_t>(word))
                                             : std::nullopt;
}

std::optional<pid_t> read_mutex_owner(RuntimeAddress mutex, Abi abi, const TargetMemory& memory) {
  constexpr uint32_t kRobustOrInheriting = 16 | 32;
  std::array<uint32_t, 5> words{};
  if (!memory.read(mutex, bytes_of(words))) return std::nullopt;
  const uint32_t lock = words[0];
  const uint32_t owner = words[2];
  const uint32_t kind = words[abi == Abi::X86_64 ? 4 : 3];
  // The kernel reads these kinds, so their first word is the owner, with flags.
  if ((kind & kRobustOrInheriting) != 0) return as_thread_id(lock & FUTEX_TID_MASK);
  return (lock & kMutexStateMask) != 0 ? as_thread_id(owner) : std::nullopt;
}

// The layout of glibc 2.25 and later. An older lock's first word never has the value tested here.
std::optional<pid_t> read_rwlock_writer(RuntimeAddress rwlock, Abi abi,
                                        const TargetMemory& memory) {
  std::array<uint32_t, 8> words{};
  if (!memory.read(rwlock, bytes_of(words)) ||
      (words[0] & kRwlockHeldByWriter) != kRwlockHeldByWriter) {
    return std::nullopt;
  }
  return as_thread_id(words[abi == Abi::X86_64 ? 6 : 7]);
}

}  // namespace

bool FutexWait::is_process_private() const {
  return (operation & FUTEX_PRIVATE_FLAG) != 0;
}

bool FutexWait::fits(LockFunction function) const {
  const uint32_t command = operation & static_cast<uint32_t>(FUTEX_CMD_MASK);
  if (command == FUTEX_LOCK_PI || command == kFutexLockPi2) return function == LockFunction::Mutex;
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return false;
  if (function != LockFunction::Mutex) return expected == kRwlockContended;
  return (expected & kMutexStateMask) == kMutexContended || (expected & FUTEX_WAITERS) != 0;
}

std::optional<pid_t> read_lock_owner(LockFunction function, const FutexWait& wait, Abi abi,
                                     const TargetMemory& memory) {
  constexpr uint64_t kReadersWaitAt = 8;
  constexpr uint64_t kWritersWaitAt = 12;
  if (!wait.fits(function)) return std::nullopt;
  if (function == LockFunction::Mutex) return read_mutex_owner(wait.word, abi, memory);
  const uint64_t offset = function == LockFunction::ReadLock ? kReadersWaitAt : kWritersWaitAt;
  return read_rwlock_writer(wait.word - offset, abi, memory);
}

}  // namespace sprof
