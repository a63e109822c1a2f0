#include "sampling/run_queue_watch.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds kWaitWorthAnUnwind = 200us;
constexpr nanoseconds kCrowdLasts = 50ms;

}  // namespace

RunQueueWatch::RunQueueWatch(SampleSink& sink, WatchedThread& seen, const SchedulerTimes& times,
                             bool is_runnable)
    : sink_(sink),
      task_{seen.pid, seen.tid},
      times_(times),
      switches_(seen.files.read_switches().value_or(Switches{})) {
  if (!is_runnable || seen.files.has_coarse_times()) return;
  is_queued_ = times_.slices <= switches_.sleeps + switches_.preemptions;
  if (!is_queued_) place_ = Place::OnCpu;
}

void RunQueueWatch::on_poll(WatchedThread& seen, const SchedulerTimes& times, bool is_runnable) {
  if (seen.files.has_coarse_times()) return;
  if (times == times_) return advance(times, switches_, is_runnable);
  // If they cannot be read, every switch may have been a sleep, which leaves the place unknown.
  const Switches assumed{switches_.sleeps + times.slices - times_.slices, switches_.preemptions};
  advance(times, seen.files.read_switches().value_or(assumed), is_runnable);
}

void RunQueueWatch::on_stop(WatchedThread& seen, const SchedulerTimes& times, bool is_interrupt,
                            const std::function<std::optional<WaitId>()>& unwind) {
  if (seen.files.has_coarse_times()) return;
  const uint64_t arrivals = times.slices - times_.slices;
  // A thread that is interrupted while it waits for a CPU stops in the very place where it waited.
  if (is_interrupt && arrivals == 1 && place_ != Place::Known &&
      times.queued - times_.queued >= kWaitWorthAnUnwind) {
    if (const auto wait = unwind()) set_place(*wait);
  }
  const bool has_not_moved = is_interrupt && place_ == Place::Known && arrivals <= 1;
  if (arrivals == (place_ == Place::OnCpu ? 0 : 1)) {
    // The stop is its only switch, and reading that would make the stop longer.
    advance(times, {switches_.sleeps + 1, switches_.preemptions}, false);
  } else {
    on_poll(seen, times, false);
  }
  // Now it must wait for a CPU again. After an interrupt, a sample shows where.
  place_ = has_not_moved ? Place::Known : Place::Preempted;
  is_queued_ = true;
  if (is_interrupt || now() > crowded_until_) return;
  if (const auto wait = unwind()) set_place(*wait);
}

void RunQueueWatch::set_place(WaitId wait) {
  place_ = Place::Known;
  wait_ = wait;
}

void RunQueueWatch::forget_place() {
  if (place_ == Place::Known) place_ = Place::Unknown;
}

std::optional<WaitId> RunQueueWatch::place() const {
  return place_ == Place::Known ? std::optional(wait_) : std::nullopt;
}

void RunQueueWatch::advance(const SchedulerTimes& times, Switches switches, bool is_runnable) {
  const Instant time = now();
  const nanoseconds elapsed = time - std::exchange(seen_at_, time);
  if (is_queued_) seen_queued_ += elapsed;
  const auto growth = [](uint64_t from, uint64_t to) { return static_cast<int64_t>(to - from); };
  const int64_t arrivals = growth(times_.slices, times.slices);
  const int64_t sleeps = growth(switches_.sleeps, switches.sleeps);
  const int64_t departures = sleeps + growth(switches_.preemptions, switches.preemptions);
  const nanoseconds running = times.running - times_.running;
  const bool has_run = running != 0ns;
  nanoseconds queued = std::clamp(times.queued - times_.queued, 0ns, time - reported_until_);
  if (queued >= kWaitWorthAnUnwind) crowded_until_ = time + kCrowdLasts;
  times_ = times;
  switches_ = switches;

  // The first arrival ends the wait that we knew of. Any others follow switches that we did not
  // see.
  if (place_ != Place::OnCpu) {
    const nanoseconds first =
        arrivals <= 1 ? queued : std::clamp(seen_queued_, queued / arrivals, queued);
    queued -= first;
    report(place_, TimeSpan::ending_at(time - std::clamp(running + queued, 0ns, elapsed), first));
    seen_queued_ = arrivals > 0 || has_run ? 0ns : std::max(0ns, seen_queued_ - first);
  }
  const bool has_woken_unseen = sleeps > (is_runnable ? 0 : 1);
  report(has_woken_unseen ? Place::Unknown : Place::Preempted, TimeSpan::ending_at(time, queued));

  // The scheduler misses an arrival now and then, so the balance alone would drift.
  const bool is_on_cpu = is_runnable && ((place_ == Place::OnCpu ? 1 : 0) + arrivals > departures ||
                                         (has_run && departures == 0));
  is_queued_ = is_runnable && !is_on_cpu;
  if (is_on_cpu) {
    place_ = Place::OnCpu;
  } else if (departures > 0 || place_ == Place::OnCpu) {
    place_ = is_runnable && sleeps == 0 ? Place::Preempted : Place::Unknown;
  }
}

void RunQueueWatch::report_open_wait() {
  report(place_, TimeSpan::ending_at(seen_at_, std::exchange(seen_queued_, {})));
  reported_until_ = seen_at_;
}

void RunQueueWatch::report(Place place, TimeSpan span) {
  if (span.length() <= 0ns) return;
  reported_ += span.length();
  if (place == Place::Preempted) return sink_.on_delay_in_run(task_, Delay::WaitingForCpu, span);
  sink_.on_delay(task_, Delay::WaitingForCpu,
                 place == Place::Known ? std::optional(wait_) : std::nullopt, span);
}

}  // namespace sprof
