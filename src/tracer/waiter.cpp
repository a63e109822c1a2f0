#include "tracer/waiter.hpp"

#include <sched.h>

#include <utility>

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr int kEventsPerTurn = 256;  // Then timers get their turn.

// Waiting for any child makes the kernel walk all of them; beyond this many, that is rationed
// after a SIGCHLD that only tells of a sample which has been taken already.
constexpr size_t kCheapScanThreads = 64;
constexpr nanoseconds kScanRestPerThread = 4us;

// A yield that takes longer has handed our CPU to other work, which keeps it for a whole slice.
constexpr nanoseconds kLongestLoneYield = 500us;
constexpr nanoseconds kRestFromPolling = 250ms;

}  // namespace

Waiter::Waiter(EventLoop& loop, TraceeTable& tracees,
               std::function<void(const ChildEvent&)> on_event, std::function<void()> after_turn)
    : tracees_(tracees),
      on_event_(std::move(on_event)),
      source_(
          loop,
          [this, after_turn = std::move(after_turn)] {
            tracees_.free_ended();
            handle_announced_events();
            after_turn();
          },
          events_.descriptor()) {}

void Waiter::handle_announced_events() {
  const pid_t named = events_.acknowledge();
  const bool is_old_news = named != 0 && named == std::exchange(last_polled_, 0);
  if (is_old_news && tracees_.thread_count() > kCheapScanThreads && now() < next_full_scan_) {
    handle_next_event(named);
    source_.call_by(next_full_scan_);
    return;
  }
  next_full_scan_ = now() + kScanRestPerThread * tracees_.thread_count();
  for (int handled = 0; handled < kEventsPerTurn; ++handled) {
    while (!handle_next_event()) {
      if (now() >= polls_until_ || tracees_.thread_count() > kCheapScanThreads) return;
      sched_yield();
    }
  }
  source_.call_in(0ns);
}

bool Waiter::handle_next_event(pid_t only) {
  for (const ChildEvent& exit : std::exchange(reaped_early_, {})) on_event_(exit);
  const auto event = ChildEvents::peek(only);
  if (!event) return false;
  on_event_(*event);
  return true;
}

void Waiter::await_interrupts(std::vector<pid_t> tids, nanoseconds limit) {
  const auto has_stopped = [&](pid_t tid) {
    const Thread* thread = tracees_.find_thread(tid);
    if (thread == nullptr || !thread->interrupt_pending) return true;
    if (!handle_next_event(tid)) return false;
    if (last_polled_ == 0) last_polled_ = tid;
    return true;
  };
  // Yielding lets a thread that shares our CPU reach its stop.
  const Instant end = now() + limit;
  for (Instant time = now(); !tids.empty() && time < end; time = now()) {
    if (std::erase_if(tids, has_stopped) != 0) continue;
    sched_yield();
    if (now() - time > kLongestLoneYield) cpu_is_shared_until_ = now() + kRestFromPolling;
  }
  // Their SIGCHLD is pending, and would only cost the event loop another turn.
  if (last_polled_ != 0) handle_announced_events();
}

void Waiter::sleep_until_event() {
  events_.sleep(1ms);
  source_.call_in(0ns);  // The SIGCHLD that woke us may have been for another thread.
}

void Waiter::run_until(const std::function<bool()>& done, nanoseconds limit) {
  for (const Instant end = now() + limit; now() < end; sleep_until_event()) {
    for (size_t turns = kEventsPerTurn + tracees_.thread_count() * 2;
         turns > 0 && handle_next_event();) {
      --turns;
    }
    if (done()) return;
  }
}

std::optional<int> Waiter::await_stop(pid_t tid) {
  for (const Instant polling_ends = now() + 100us;;) {
    if (const auto event = ChildEvents::peek(tid)) {
      if (!event->is_stop() || classify_stop(event->stop_code()) == StopKind::Exec) break;
      return event->stop_code();
    }
    if (now() < polling_ends) {
      sched_yield();
    } else if (Thread{tid}.has_exited() || !Thread{tid}.is_ours()) {
      break;
    } else {
      sleep_until_event();
    }
  }
  return std::nullopt;
}

bool Waiter::run_to_next_stop(Thread& thread, PtraceRequest request) {
  thread.state = RunState::Running;
  ptrace(request, thread.tid, nullptr, long{std::exchange(thread.signal_to_deliver, 0)});
  const auto code = await_stop(thread.tid);
  if (code) thread.enter_stop(*code);
  return code.has_value();
}

void Waiter::reap_killed_threads() {
  for (const Thread* thread : tracees_.threads()) {
    const bool is_leader = thread->tid == thread->process->pid;
    const auto event = is_leader ? std::nullopt : ChildEvents::peek(thread->tid);
    if (!event || event->is_stop()) continue;
    ChildEvents::collect(thread->tid, false);
    reaped_early_.push_back(*event);
    request_turn();
  }
}

}  // namespace sprof
