#pragma once

#include <sys/types.h>

#include <optional>

#include "arch/x86/abi.hpp"
#include "os/target_memory.hpp"

// Where glibc's locks keep their owner. Any memory can look like a lock, so the caller must know
// from the waiter's stack that it is one.
namespace sprof {

enum class LockFunction { Mutex, ReadLock, WriteLock };  // What the waiter has called.

// The arguments of a futex call.
struct FutexWait {
  RuntimeAddress word;
  uint32_t operation = 0;
  uint32_t expected = 0;

  bool is_process_private() const;
  bool fits(LockFunction function) const;  // That function waits like this for a lock's owner.
};

// The owner's id in its own namespace of process ids. Nothing if the lock is free, is changing
// hands, is held by readers, or is elided.
std::optional<pid_t> read_lock_owner(LockFunction function, const FutexWait& wait, Abi abi,
                                     const TargetMemory& memory);

}  // namespace sprof
