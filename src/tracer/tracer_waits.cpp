// Tracer: the ways of waiting for events.
#include <sched.h>

#include <utility>

#include "tracer/tracer.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr int kEventsPerTurn = 256;  // Then timers get their turn.

// Waiting for any child makes the kernel walk all of them; beyond this many, that is rationed
// after a SIGCHLD that only tells of a sample which has been taken already.
constexpr size_t kCheapScanThreads = 64;
constexpr nanoseconds kScanRestPerThread = 4us;

}  // namespace

void Tracer::handle_ready_events() {
  ended_.clear();
  handle_announced_events();
  run_deferred_jobs();
}

void Tracer::handle_announced_events() {
  const pid_t named = events_.acknowledge();
  const bool is_old_news = named != 0 && named == std::exchange(last_polled_, 0);
  if (is_old_news && threads_.size() > kCheapScanThreads && now() < next_full_scan_) {
    handle_next_event(named);
    event_source_.call_by(next_full_scan_);
    return;
  }
  next_full_scan_ = now() + kScanRestPerThread * threads_.size();
  for (int handled = 0; handled < kEventsPerTurn; ++handled) {
    if (!handle_next_event()) return;
  }
  event_source_.call_in(0ns);
}

bool Tracer::handle_next_event(pid_t only) {
  for (const ChildEvent& exit : std::exchange(reaped_early_, {})) handle_exit(exit);
  const auto event = ChildEvents::peek(only);
  if (!event) return false;
  event->is_stop() ? handle_stop(*event) : handle_exit(*event);
  return true;
}

void Tracer::await_interrupts(std::vector<pid_t> tids, nanoseconds limit) {
  const auto has_stopped = [&](pid_t tid) {
    const Thread* thread = find_thread(tid);
    if (thread == nullptr || !thread->interrupt_pending) return true;
    if (!handle_next_event(tid)) return false;
    if (last_polled_ == 0) last_polled_ = tid;
    return true;
  };
  // Yielding lets a thread that shares our CPU reach its stop.
  for (const Instant end = now() + limit; !tids.empty() && now() < end;) {
    if (std::erase_if(tids, has_stopped) == 0) sched_yield();
  }
  // Their SIGCHLD is pending, and would only cost the event loop another turn.
  if (last_polled_ != 0) handle_announced_events();
}

void Tracer::sleep_until_event() {
  events_.sleep(1ms);
  event_source_.call_in(0ns);  // The SIGCHLD that woke us may have been for another thread.
}

void Tracer::run_until(const std::function<bool()>& done, nanoseconds limit) {
  for (const Instant end = now() + limit; now() < end; sleep_until_event()) {
    for (size_t turns = kEventsPerTurn + threads_.size() * 2; turns > 0 && handle_next_event();) {
      --turns;
    }
    if (done()) return;
  }
}

// Gives the thread's next stop, and leaves an exit or an exec to the event loop.
std::optional<int> Tracer::await_stop(pid_t tid) {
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

}  // namespace sprof
