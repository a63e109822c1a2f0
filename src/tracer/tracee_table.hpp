#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tracer/activity.hpp"
#include "tracer/observer_list.hpp"

namespace sprof {

// Owns the traced processes and threads, and tells Activity and the observers when they end.
class TraceeTable {
 public:
  // For the parts of the tracer that keep state of their own. Each comes before observers hear.
  struct Hooks {
    std::function<void(pid_t tid)> forget_thread;
    std::function<void(Process&)> forget_process;  // It is still in the table.
  };

  TraceeTable(Activity& activity, const ObserverList& observers, Hooks hooks)
      : activity_(activity), observers_(observers), hooks_(std::move(hooks)) {}

  Thread* find_thread(pid_t tid) const;
  Process* find_process(pid_t pid) const;
  std::vector<Thread*> threads() const;
  std::vector<Process*> processes() const;
  size_t thread_count() const { return threads_.size(); }

  std::shared_ptr<AddressSpace> open_space(pid_t tid);
  Process& add_process(pid_t pid, std::shared_ptr<AddressSpace> space, Abi abi);
  Thread& add_thread(Process& process, pid_t tid);
  void remove_thread(Thread& thread);
  void discard(Process& process);  // One that observers have not heard of.
  Thread* rename_after_exec(pid_t pid, pid_t former_tid);
  void free_ended() { ended_.clear(); }  // Only from the event loop, where nobody refers to them.

  // A process that we have given up is never traced again. Gives false the second time.
  bool mark_withdrawn(pid_t pid) { return withdrawn_.insert(pid).second; }
  bool is_withdrawn(pid_t pid) const { return withdrawn_.contains(pid); }

 private:
  Activity& activity_;
  const ObserverList& observers_;
  Hooks hooks_;
  std::unordered_map<pid_t, std::unique_ptr<Process>> processes_;
  std::unordered_map<pid_t, std::unique_ptr<Thread>> threads_;
  std::vector<std::shared_ptr<void>> ended_;
  std::unordered_set<pid_t> withdrawn_;
};

}  // namespace sprof
