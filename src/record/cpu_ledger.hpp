#pragma once

#include <list>
#include <unordered_map>

#include "os/procfs.hpp"

namespace sprof {

using std::chrono::nanoseconds;

// The kernel's own figure for the CPU time of the recorded processes, over the recorded intervals.
//
// Neither way of adding up sees everything. A process may end before we can read its clock, and a
// parent is not credited with children that it does not reap. Each falls short; the larger is
// taken.
class CpuLedger {
 public:
  explicit CpuLedger(bool counts_children) : counts_children_(counts_children) {}

  void add(pid_t pid, bool is_root);
  void settle(pid_t pid);  // It has just ended, and may still be readable.
  void settle_root(pid_t pid, CpuTimes with_children);
  void read_roots();  // Their parents may reap them at any moment.

  void resume();
  void pause();
  void clear();
  CpuTimes used();

 private:
  struct Account {
    pid_t pid;
    bool is_root;
    bool has_ended = false;
    ProcessTimes times;
  };
  struct Totals {
    CpuTimes by_process;
    CpuTimes by_family;
  };

  Totals read_totals();

  bool counts_children_;
  std::list<Account> accounts_;  // Parents first: a child reaped between two readings counts once.
  std::unordered_map<pid_t, Account*> open_;
  CpuTimes closed_;
  CpuTimes earlier_intervals_;
  std::optional<Totals> at_resume_;
};

}  // namespace sprof
