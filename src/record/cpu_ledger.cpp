#include "record/cpu_ledger.hpp"

#include "os/thread_files.hpp"

namespace sprof {
namespace {

CpuTimes operator+(CpuTimes left, CpuTimes right) {
  return {left.total + right.total, left.system + right.system};
}

CpuTimes operator-(CpuTimes left, CpuTimes right) {
  return {left.total - right.total, left.system - right.system};
}

// /proc may hide a process, with hidepid, whose clock can still be read.
std::optional<ProcessTimes> newer_times(pid_t pid, ProcessTimes known) {
  if (const auto times = read_process_times(pid)) return times;
  const auto total = read_process_clock(pid);
  if (!total && !task_exists(pid)) return std::nullopt;
  known.own.total = total.value_or(known.own.total);
  return known;
}

}  // namespace

void CpuLedger::add(pid_t pid, bool is_root) {
  if (open_.contains(pid)) return;
  open_[pid] = &accounts_.emplace_back(Account{pid, is_root});
}

void CpuLedger::settle(pid_t pid) {
  const auto found = open_.find(pid);
  if (found == open_.end()) return;
  Account& account = *found->second;
  if (const auto times = newer_times(pid, account.times)) account.times = *times;
  if (account.is_root) return;
  account.has_ended = true;
  open_.erase(found);
}

void CpuLedger::settle_root(pid_t pid, CpuTimes with_children) {
  const auto found = open_.find(pid);
  if (found == open_.end() || !found->second->is_root) return;
  settle(pid);
  Account& account = *open_.extract(found).mapped();
  account.times.reaped_children = with_children - account.times.own;
  account.has_ended = true;
}

void CpuLedger::read_roots() {
  for (const Account& account : accounts_) {
    if (!account.is_root) break;
    settle(account.pid);
  }
  // Keeps the list short when children come and go by the thousand.
  if (accounts_.size() > 2 * open_.size() + 1000) read_totals();
}

CpuLedger::Totals CpuLedger::read_totals() {
  Totals totals;
  for (auto account = accounts_.begin(); account != accounts_.end();) {
    const auto times = account->has_ended && account->is_root
                           ? std::nullopt
                           : newer_times(account->pid, account->times);
    if (times) account->times = *times;
    if (!times && !account->is_root) {
      closed_ = closed_ + account->times.own;
      if (!account->has_ended) open_.erase(account->pid);
      account = accounts_.erase(account);
      continue;
    }
    totals.by_process = totals.by_process + account->times.own;
    totals.by_family = totals.by_family + account->times.own + account->times.reaped_children;
    ++account;
  }
  totals.by_process = totals.by_process + closed_;
  return totals;
}

void CpuLedger::resume() {
  at_resume_ = read_totals();
}

void CpuLedger::pause() {
  earlier_intervals_ = used();
  at_resume_.reset();
}

void CpuLedger::clear() {
  earlier_intervals_ = {};
  if (at_resume_) resume();
}

CpuTimes CpuLedger::used() {
  if (!at_resume_) return earlier_intervals_;
  const Totals totals = read_totals();
  const CpuTimes by_process = totals.by_process - at_resume_->by_process;
  const CpuTimes by_family = totals.by_family - at_resume_->by_family;
  return earlier_intervals_ +
         (counts_children_ && by_family.total > by_process.total ? by_family : by_process);
}

}  // namespace sprof
