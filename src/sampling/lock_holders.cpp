#include "sampling/lock_holders.hpp"

#include <unistd.h>

#include <algorithm>

namespace sprof {
namespace {

// After a fork, or from another namespace, a lock can name a thread that has nothing to do with it.
bool maps_same_memory(pid_t waiter, RuntimeAddress address, pid_t other) {
  const std::vector<Mapping> waiters = read_mappings(waiter);
  const auto shared = std::find_if(waiters.begin(), waiters.end(), [&](const Mapping& mapping) {
    return mapping.range.contains(address);
  });
  if (shared == waiters.end() || shared->device == 0) return false;
  const uint64_t offset = shared->file_offset + (address - shared->range.start);
  const std::vector<Mapping> others = read_mappings(other);
  return std::any_of(others.begin(), others.end(), [&](const Mapping& mapping) {
    return mapping.device == shared->device && mapping.inode == shared->inode &&
           offset - mapping.file_offset < mapping.range.size();
  });
}

}  // namespace

std::optional<FutexWait> possible_lock_wait(const DecodedCall& call) {
  // A timed wait that has been disturbed goes on as restart_syscall, with its arguments in place.
  if (!call.name.starts_with("futex") && call.name != "restart_syscall") return std::nullopt;
  const FutexWait wait{RuntimeAddress(call.arguments[0]), static_cast<uint32_t>(call.arguments[1]),
                       static_cast<uint32_t>(call.arguments[2])};
  if (!wait.fits(LockFunction::Mutex) && !wait.fits(LockFunction::WriteLock)) return std::nullopt;
  return wait;
}

void LockHolders::forget_thread(pid_t tid) {
  unread_.erase(tid);
  const auto inner = inner_ids_.extract(tid);
  const auto outer = inner ? outer_ids_.find(inner.mapped()) : outer_ids_.end();
  if (outer != outer_ids_.end() && outer->second == tid) outer_ids_.erase(outer);
}

void LockHolders::update(LockWait& wait, TaskId waiter, const TargetMemory& memory) {
  const auto owner = read_lock_owner(wait.function, wait.futex, wait.abi, memory);
  const bool holder_has_ended = wait.holder && activity_.find(wait.holder->tid) == nullptr;
  if (std::exchange(wait.owner, owner) == owner && !holder_has_ended) return;
  wait.holder.reset();
  const WatchedThread* thread = owner ? find_thread(waiter.tid, *owner) : nullptr;
  if (thread == nullptr) {
    wait.owner.reset();  // The perf clock hears of a new thread late, so try again.
    return;
  }
  if (thread->tid == waiter.tid) return;  // It may have got the lock since it was seen asleep.
  if (thread->pid == waiter.pid || (!wait.futex.is_process_private() &&
                                    maps_same_memory(waiter.tid, wait.futex.word, thread->tid))) {
    wait.holder = TaskId{thread->pid, thread->tid};
  }
}

// The thread that goes by `id` in the waiter's namespace.
const WatchedThread* LockHolders::find_thread(pid_t waiter, pid_t id) {
  if (own_namespace_.empty()) own_namespace_ = pid_namespace_of(getpid());
  const std::string space = pid_namespace_of(waiter);
  if (space.empty()) return nullptr;
  if (space == own_namespace_) return activity_.find(id);
  read_inner_ids();
  const auto found = outer_ids_.find({space, id});
  return found == outer_ids_.end() ? nullptr : activity_.find(found->second);
}

void LockHolders::read_inner_ids() {
  for (const pid_t tid : std::exchange(unread_, {})) {
    const InnerId inner{pid_namespace_of(tid), status_of(tid).tid_in_namespace};
    inner_ids_[tid] = inner;
    outer_ids_[inner] = tid;
  }
}

}  // namespace sprof
