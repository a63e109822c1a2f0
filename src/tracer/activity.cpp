#include "tracer/activity.hpp"

#include "base/error.hpp"
#include "os/procfs.hpp"
#include "os/scheduling.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

// Bounds the error in a restarted wait's deadline.
constexpr nanoseconds kLongestTick = 4ms;
constexpr nanoseconds kParkedAfter = 100ms;
constexpr size_t kParkedPollsPerTick = 4;
constexpr unsigned kPollsOnTrust = 16;
constexpr nanoseconds kLongestWayToStop = 500us;  // CPU time from a signal's wake-up to its stop.

// With more parked threads than this, the process's clock tells when one of them has run.
constexpr size_t kAuditAbove = 32;
constexpr nanoseconds kAuditPeriod = 16ms;
constexpr nanoseconds kAuditTolerance = 6ms;  // The figures may differ by a kernel tick.

}  // namespace

Activity::Activity(EventLoop& loop)
    : timer_(loop, [this] { tick(); }),
      period_(kLongestTick),
      cpu_count_(usable_cpu_count()),
      random_(std::random_device()()) {}

void Activity::set_sampling_period(nanoseconds period) {
  const int64_t ticks = (period + kLongestTick - 1ns) / kLongestTick;
  ticks_per_sample_ = static_cast<uint64_t>(ticks);
  period_ = ticks == 0 ? kLongestTick : period / ticks;
}

void Activity::add(pid_t pid, pid_t tid) {
  if (entries_.empty()) timer_.call_at(next_tick_ = now() + period_);
  auto entry = entries_.find(tid);
  if (entry == entries_.end()) {
    entry = entries_.emplace(tid, Entry{WatchedThread(pid, tid)}).first;
    WatchedThread& thread = entry->second.thread;
    thread.times = thread.read_times().value_or(SchedulerTimes{});
    thread.last_active = now();
    thread.is_running = true;  // Until the first poll.
    active_.insert(tid);
    audited_clock_.try_emplace(pid);
    for (Listener* listener : listeners_) listener->after_adding(thread);
  }
  ++entry->second.users;
}

void Activity::remove(pid_t tid) {
  const auto entry = entries_.find(tid);
  if (entry == entries_.end() || --entry->second.users > 0) return;
  for (Listener* listener : listeners_) listener->before_forgetting(entry->second.thread);
  if (entry->second.thread.pid == tid) audited_clock_.erase(tid);
  active_.erase(tid);
  entries_.erase(entry);
}

void Activity::renew(pid_t tid) {
  WatchedThread* thread = find(tid);
  if (thread == nullptr) return;
  for (Listener* listener : listeners_) listener->before_forgetting(*thread);
  for (Listener* listener : listeners_) listener->after_adding(*thread);
}

WatchedThread* Activity::find(pid_t tid) {
  const auto entry = entries_.find(tid);
  return entry == entries_.end() ? nullptr : &entry->second.thread;
}

void Activity::poll(pid_t tid) {
  if (const auto entry = entries_.find(tid); entry != entries_.end()) poll(entry->second);
}

void Activity::poll_all() {
  for (auto& [tid, entry] : entries_) poll(entry);
}

Instant Activity::sleep_start(pid_t tid, bool has_signal) {
  WatchedThread* thread = find(tid);
  if (thread == nullptr || !thread->quiet) return now();
  const QuietSleep& quiet = *thread->quiet;
  // A poll may fall between a signal's waking of the thread and our hearing of the stop. Any other
  // run may have taken it out of that wait and into the next.
  if (!thread->is_still_quiet) {
    const auto times = has_signal ? thread->read_times() : std::nullopt;
    if (!times || times->running - quiet.running > kLongestWayToStop) return now();
  }
  // The stop counts as one more sleep; any beyond it mean that this wait is a later one.
  const auto switches = thread->files.read_switches();
  return switches && switches->sleeps == quiet.number + 1 ? quiet.since : now();
}

void Activity::on_stop(pid_t tid) {
  const auto entry = entries_.find(tid);
  if (entry != entries_.end() && !entry->second.stopped_at) entry->second.stopped_at = now();
}

void Activity::on_resume(pid_t tid) {
  const auto entry = entries_.find(tid);
  if (entry == entries_.end()) return;
  if (const auto since = std::exchange(entry->second.stopped_at, std::nullopt)) {
    const nanoseconds held = now() - *since;
    stopped_time_ += std::max(held, 0ns);
    for (Listener* listener : listeners_) listener->before_resuming(entry->second.thread, held);
  }
}

void Activity::tick() {
  const Instant start = now();
  ++ticks_;
  size_t running_count = 0;
  for (auto next = active_.begin(); next != active_.end();) {
    Entry& entry = entries_.at(*next);
    poll(entry);
    running_count += entry.thread.is_running ? 1 : 0;
    next = start - entry.thread.last_active > kParkedAfter ? active_.erase(next) : std::next(next);
  }
  running_count_ = running_count;
  poll_parked(parked_threads_ran() ? entries_.size() : kParkedPollsPerTick);
  if (shortage_ != 0) {
    throw Error("cannot watch the target's threads in /proc: {}", errno_text(shortage_));
  }
  const nanoseconds cost = now() - start;
  for (Listener* listener : listeners_) listener->after_tick();
  if (entries_.empty()) return;

  // Jitter keeps the ticks from falling into step with a loop of the target's.
  std::uniform_int_distribution<int64_t> jittered(period_.count() * 3 / 4, period_.count() * 5 / 4);
  next_tick_ =
      std::max(next_tick_ + nanoseconds(jittered(random_)), now() + std::max(cost, period_ / 4));
  timer_.call_at(next_tick_);
}

void Activity::poll(Entry& entry) {
  WatchedThread& thread = entry.thread;
  const SchedulerTimes times = thread.read_times().value_or(thread.times);
  // To fall asleep it would have had to run, and the scheduler would have counted that.
  const bool is_still_ready = times == thread.times && entry.polls_on_trust > 0;
  thread.has_run = thread.is_running || times != thread.times;
  unexplained_ -= times.running - thread.times.running;
  thread.times = times;
  // Coarse times do not show a short run.
  if (is_still_ready) {
    --entry.polls_on_trust;
  } else if (thread.has_run || thread.files.has_coarse_times() ||
             thread.sleep.view == SleepView::Unknown) {
    const auto sleep = thread.read_sleep();
    thread.has_run |= sleep != thread.sleep;
    thread.is_running = !sleep;
    thread.sleep = sleep.value_or(Sleep{});
    const bool may_be_queued = running_count_ > cpu_count_ && !thread.files.has_coarse_times();
    entry.polls_on_trust = thread.is_running && may_be_queued ? kPollsOnTrust : 0;
  }
  if (thread.has_run) {
    thread.last_active = now();
    thread.is_still_quiet = false;
    active_.insert(thread.tid);
  } else if (!thread.is_still_quiet) {
    note_quiet_sleep(thread);
  }
  if (thread.files.shortage() != 0) shortage_ = thread.files.shortage();
  for (Listener* listener : listeners_) listener->on_poll(thread);
}

void Activity::note_quiet_sleep(WatchedThread& thread) {
  thread.is_still_quiet = !thread.files.is_in_tracing_stop();
  if (!thread.is_still_quiet) return;
  const auto switches = thread.files.read_switches();
  const Instant since = thread.files.has_coarse_times() ? now() : thread.last_active;
  thread.quiet.reset();
  if (switches) thread.quiet = {since, switches->sleeps, thread.times.running};
}

void Activity::poll_parked(size_t count) {
  count = std::min(count, entries_.size() - active_.size());
  for (auto entry = entries_.upper_bound(parked_cursor_); count > 0; ++entry) {
    if (entry == entries_.end()) entry = entries_.begin();
    if (active_.contains(entry->first)) continue;
    parked_cursor_ = entry->first;
    poll(entry->second);
    --count;
  }
}

bool Activity::parked_threads_ran() {
  if (entries_.size() - active_.size() <= kAuditAbove || now() < next_audit_) return false;
  next_audit_ = now() + kAuditPeriod;
  for (auto& [pid, audited] : audited_clock_) {
    const nanoseconds clock = read_process_clock(pid).value_or(audited);
    unexplained_ += clock - std::exchange(audited, clock);
  }
  unexplained_ = std::max(unexplained_, -kAuditTolerance);
  if (unexplained_ < kAuditTolerance) return false;
  unexplained_ = {};
  return true;
}

std::optional<SchedulerTimes> Activity::begin_own_work(pid_t tid) {
  const auto entry = entries_.find(tid);
  if (entry == entries_.end() || entry->second.is_in_own_work) return std::nullopt;
  const auto times = entry->second.thread.read_times();
  entry->second.is_in_own_work = times.has_value();
  return times;
}

void Activity::end_own_work(pid_t tid, const SchedulerTimes& before) {
  const auto entry = entries_.find(tid);
  if (entry == entries_.end()) return;
  entry->second.is_in_own_work = false;
  WatchedThread& thread = entry->second.thread;
  const auto after = thread.read_times();
  if (!after || after->running < before.running) return;
  const nanoseconds running = after->running - before.running;
  thread.own_work += running;
  // The tracer takes the thread to be stopped all this while.
  if (entry->second.stopped_at)
    *entry->second.stopped_at += running + after->queued - before.queued;
}

}  // namespace sprof
