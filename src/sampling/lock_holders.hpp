#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "sampling/clock.hpp"

namespace sprof {

// One thread's wait for a lock of glibc.
struct LockWait {
  LockFunction function;
  FutexWait futex;
  Abi abi;
  std::optional<pid_t> owner;    // As the lock last gave it.
  std::optional<TaskId> holder;  // That thread, as we know it.
};

// The arguments of a call, if one of glibc's lock functions might have made it.
std::optional<FutexWait> possible_lock_wait(const DecodedCall& call);

// Finds the recorded thread that holds a lock. It only reads memory, and so wakes nobody.
class LockHolders {
 public:
  explicit LockHolders(Activity& activity) : activity_(activity) {}

  void add_thread(pid_t tid) { unread_.insert(tid); }
  void forget_thread(pid_t tid);

  // A lock may change hands any number of times while one waiter sleeps.
  void update(LockWait& wait, TaskId waiter, const TargetMemory& memory);

 private:
  using InnerId = std::pair<std::string, pid_t>;  // A namespace of process ids, and an id in it.

  const WatchedThread* find_thread(pid_t waiter, pid_t id);
  void read_inner_ids();

  Activity& activity_;
  std::string own_namespace_;
  std::unordered_set<pid_t> unread_;  // Only a waiter in another namespace has them read.
  std::unordered_map<pid_t, InnerId> inner_ids_;
  std::map<InnerId, pid_t> outer_ids_;
};

}  // namespace sprof
