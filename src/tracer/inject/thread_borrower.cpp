#include "tracer/inject/thread_borrower.hpp"

#include <algorithm>

#include "tracer/transparency/blocking_call.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kWaitForOneThread(20);
constexpr std::chrono::seconds kLongestBorrow(5);

}  // namespace

ThreadBorrower::Disturbance ThreadBorrower::disturbance_of_stopping(const Thread& thread) {
  if (thread.state == RunState::Stopped) {
    return thread.stop == StopKind::Spawn ? Disturbance::CannotServe : Disturbance::None;
  }
  if (thread.state == RunState::InVfork ||
      (thread.tid == thread.process->pid && thread.has_exited())) {
    return Disturbance::CannotServe;
  }
  const WatchedThread& seen = *activity_.find(thread.tid);
  if (seen.is_running) return Disturbance::Running;
  return stop_would_disturb(decode_call(thread.process->abi, seen.sleep, thread.memory()))
             ? Disturbance::RestartsTimeout
             : Disturbance::Sleeping;
}

void ThreadBorrower::borrow(Process& process, const Job& job) {
  bool is_done = false;
  const auto attempt = [&](Thread& thread) {
    if (!std::exchange(is_done, true)) job(thread);
  };
  const auto disturbs_less = [&](const Thread* one, const Thread* other) {
    return disturbance_of_stopping(*one) < disturbance_of_stopping(*other);
  };
  for (const Thread* thread : process.threads) activity_.poll(thread->tid);
  for (const Instant end = now() + kLongestBorrow;
       !is_done && !process.threads.empty() && now() < end;) {
    Thread& thread =
        **std::min_element(process.threads.begin(), process.threads.end(), disturbs_less);
    if (thread.state == RunState::Stopped && thread.stop != StopKind::Spawn) return job(thread);
    const pid_t tid = thread.tid;
    jobs_[tid] = attempt;
    thread.interrupt();
    waiter_.run_until([&] { return !jobs_.contains(tid) || thread.state == RunState::Gone; },
                      kWaitForOneThread);
    jobs_.erase(tid);
  }
}

void ThreadBorrower::on_stop(Thread& thread) {
  if (!jobs_.contains(thread.tid)) return;
  contain_failure([&] {
    is_on_signal_path(thread.stop) ? jobs_.extract(thread.tid).mapped()(thread)
                                   : thread.interrupt();
  });
}

}  // namespace sprof
