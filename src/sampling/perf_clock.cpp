#include "sampling/perf_clock.hpp"

#include <unistd.h>

#include <algorithm>
#include <queue>
#include <random>

#include "base/error.hpp"
#include "os/refusals.hpp"
#include "sampling/perf_records.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

// Waking up is most of what we cost, so it is rare while there are only samples of shallow stacks.
// Promptness matters for a stack that outgrows the window, and for files and tasks that come and
// go.
constexpr nanoseconds kPromptDrainPeriod = 4ms;
constexpr nanoseconds kCalmDrainPeriod = 20ms;
constexpr nanoseconds kCalmAfter = 200ms;

// On a busy machine a longer drain would lose its CPU halfway, while the rings fill.
constexpr int64_t kRecordsPerCalmDrain = 32;

// A look at the CPUs takes about a microsecond for each thread or event; this keeps it under 0.5%.
constexpr nanoseconds kRestPerPoll = 250us;
constexpr nanoseconds kSlowCheckPeriod = 250ms;
constexpr nanoseconds kIdleRingLife = 500ms;

// Without samples of time, rings are sized, and new CPUs noticed, as at the default rate.
constexpr nanoseconds kPeriodForPlanning = 1ms;

// From the end of a leader to the record of the exec that ended it.
constexpr nanoseconds kLongestExec = 2s;

// Children inherit a period that cannot be changed afterwards, so it cannot be jittered. Being off
// by a random 1 to 2% makes it drift through any loop that has the period that was asked for.
nanoseconds detuned(nanoseconds period) {
  std::random_device random;
  const nanoseconds offset = period * std::uniform_int_distribution(1000, 2000)(random) / 100'000;
  return random() % 2 == 0 ? period + offset : period - offset;
}

nanoseconds rest_after(size_t looks) {
  return kRestPerPoll * static_cast<int64_t>(looks);
}

// The processes that `attach` would open events on.
std::vector<pid_t> accessible_family_of(pid_t pid) {
  std::vector<pid_t> family = descendants_of({pid});
  std::erase_if(family, [](pid_t child) { return !check_perf_access(child); });
  family.insert(family.begin(), pid);
  return family;
}

ClockContext with_detuned_period(ClockContext context) {
  context.period = detuned(context.period);
  return context;
}

}  // namespace

PerfClock::PerfClock(const ClockContext& context, PerfSettings settings)
    : context_(with_detuned_period(context)),
      settings_(std::move(settings)),
      events_(
          {settings_.samples_time ? context.period : kPeriodForPlanning, settings_.wants_stacks},
          settings_.samples_time ? context_.period : 0ns, settings_.follow_children,
          settings_.events),
      tasks_(context.sink, context.notes),
      deep_stacks_(context),
      timer_(context.loop, [this] { on_wakeup(); }),
      tallies_(settings_.events.begin(), settings_.events.end()) {}

ClockTraits PerfClock::traits() const {
  return {.kind = settings_.samples_time ? std::optional(ClockKind::Perf) : std::nullopt,
          .traces_every_thread = false,
          .sees_system_time = events_.sees_system_time()};
}

void PerfClock::add_launched(pid_t pid, bool starts_at_exec) {
  events_.open_on_child(pid, starts_at_exec);
  adopt_rings();
  roots_.insert(pid);
  starts_by_itself_ = starts_at_exec;
  starts_at_exec ? tasks_.add({pid, pid}) : tasks_.on_start({pid, pid}, 0);
}

void PerfClock::add_running(std::span<const pid_t> pids) {
  const std::vector<TaskId> opened = events_.open_on_running(pids);
  adopt_rings();
  roots_.insert(pids.begin(), pids.end());
  for (const TaskId task : opened) tasks_.on_start(task, 0);
}

void PerfClock::adopt_rings() {
  for (const auto& [cpu, ring] : events_.rings()) {
    ring_sources_.try_emplace(
        cpu, context_.loop, [this] { on_wakeup(); }, ring->descriptor());
  }
  deep_stacks_.set_window(events_.window());
  for (std::string& note : events_.take_notes()) context_.notes.add(std::move(note));
}

void PerfClock::resume() {
  if (!std::exchange(starts_by_itself_, false)) {
    flush();  // Drops the samples of any event that could not be disabled.
    if (!events_.set_enabled(true)) {
      context_.notes.add(
          fmt::format("some time is [unsampled], since a perf event could not be enabled: {}",
                      errno_text(errno)));
    }
    // The sink hears of these at their first sample: what they used in the pause does not count.
    find_missed_tasks();
    context_.sink.on_events_missed();
  }
  is_paused_ = false;
  deep_stacks_.resume();
  calm_from_ = now() + kCalmAfter;
  timer_.call_in(kPromptDrainPeriod);
}

void PerfClock::pause() {
  if (!events_.set_enabled(false)) {
    context_.notes.add(
        fmt::format("a perf event could not be disabled, so its later samples were dropped: {}",
                    errno_text(errno)));
  }
  deep_stacks_.pause();
  flush();
  // A ring tells of its losses with its next record, which may never come.
  if (settings_.samples_time) report_losses_up_to(events_.count_lost_records());
  read_event_counts();
  tasks_.note_ended_measurements(Instant::max());
  is_paused_ = true;
  timer_.cancel();
}

// Counts stand still during a pause, and cannot be read after close().
void PerfClock::read_event_counts() {
  if (is_paused_) return;
  const std::vector<EventReading> readings = events_.read_others();
  for (size_t index = 0; index < readings.size(); ++index) tallies_[index].update(readings[index]);
}

void PerfClock::clear() {
  read_event_counts();
  for (EventTally& tally : tallies_) tally.clear();
}

EventGaps PerfClock::event_gaps() {
  read_event_counts();
  EventGaps gaps;
  for (const EventTally& tally : tallies_) {
    gaps.unsampled.push_back(tally.unsampled());
    for (std::string& note : tally.notes(events_.window_of_others()))
      gaps.notes.push_back(std::move(note));
  }
  return gaps;
}

void PerfClock::on_wakeup() {
  flush();
  if (is_paused_) return;
  follow_cpus();
  tasks_.note_ended_measurements(now() - kLongestExec);
}

// Nothing tells of a change of affinity, of a cpuset or of the CPUs that are online, so we look.
void PerfClock::follow_cpus() {
  const Instant start = now();
  if (start < next_affinity_check_) return;
  const std::vector<TaskId> tasks = tasks_.list();
  next_affinity_check_ = start + std::max(rest_after(tasks.size()),
                                          events_.covers_every_cpu() ? kSlowCheckPeriod : 0ns);
  PerfEvents::StandbyUse standby;
  if (start >= next_standby_check_) {
    standby = events_.read_standby_use();
    // Reading an event also visits its copy in each thread.
    next_standby_check_ =
        start + rest_after(events_.count_standby_events() * (1 + tasks.size() / 256));
  }
  auto [usable, vanished] = read_affinities(tasks);
  // The rings have been drained since the last look, so a record of the exit would have come.
  const bool missed_exit = std::any_of(vanished.begin(), vanished.end(),
                                       [&](pid_t tid) { return vanished_threads_.contains(tid); });
  vanished_threads_ = std::move(vanished);
  usable.merge(standby.busy_cpus);
  const bool lacks_ring = std::any_of(usable.begin(), usable.end(),
                                      [&](int cpu) { return !events_.rings().contains(cpu); });
  if (lacks_ring) extend_to(usable);
  if (lacks_ring || standby.is_new || missed_exit) catch_up();
  if (start >= next_idle_check_) release_idle_rings(usable);
}

void PerfClock::extend_to(const CpuSet& cpus) {
  try {
    events_.extend_to(cpus, [this] {
      catch_up();
      return tasks_.list();
    });
    context_.notes.add(
        "more CPUs came into use during the recording; any time on them before sprof noticed is "
        "[unsampled]");
  } catch (const Error& error) {
    context_.notes.add(fmt::format(
        "time on CPUs that came into use during the recording is [unsampled]: {}", error.what()));
    next_affinity_check_ = std::max(next_affinity_check_, now() + kSlowCheckPeriod);
  }
  adopt_rings();
  calm_from_ = now() + kCalmAfter;
  timer_.call_in(kPromptDrainPeriod);
}

void PerfClock::release_idle_rings(const CpuSet& usable) {
  next_idle_check_ = now() + kIdleRingLife;
  std::vector<int> idle;
  for (const auto& [cpu, ring] : events_.rings()) {
    if (ring->has_been_idle() && !usable.contains(cpu)) idle.push_back(cpu);
  }
  for (const int cpu : idle) {
    ring_sources_.erase(cpu);
    events_.release_ring(cpu);
    next_affinity_check_ = std::min(next_affinity_check_, now());
  }
}

// Returns the new ones.
std::vector<TaskId> PerfClock::find_missed_tasks() {
  for (const TaskId task : tasks_.find_ended()) forget_events_of(task.tid);
  tasks_.find_new_names();
  // sprof is among the descendants of the shell that it is attached to.
  return tasks_.find_new([this](pid_t child) {
    return settings_.follow_children && child != getpid() && child != getppid() &&
           check_perf_access(child);
  });
}

// A CPU without a ring keeps no record of the forks, execs and mappings that happen on it.
void PerfClock::catch_up() {
  for (const TaskId task : find_missed_tasks()) context_.sink.on_task_start(task, 0);
  context_.sink.on_events_missed();
}

void PerfClock::report_losses_up_to(uint64_t total) {
  if (total <= reported_losses_) return;
  const uint64_t count = total - std::exchange(reported_losses_, total);
  context_.sink.on_samples_lost(count, context_.period * static_cast<int64_t>(count));
  context_.sink.on_events_missed();
}

// A ring does not say whose records it lost. The task clock's own count is read at a pause.
void PerfClock::handle_losses(uint64_t count) {
  if (tallies_.empty()) return report_losses_up_to(lost_records_ += count);
  for (EventTally& tally : tallies_) tally.suspect_loss();
  context_.sink.on_events_missed();
}

// Merges the rings by time, since a mapping on one CPU names a sample on another.
void PerfClock::flush() {
  const Instant horizon = now();
  using Pending = std::pair<Instant, PerfRing*>;
  std::priority_queue<Pending, std::vector<Pending>, std::greater<>> pending;
  const auto offer = [&](PerfRing& ring) {
    const std::string_view record = ring.front();
    if (!record.empty() && record_time(record) <= horizon) {
      pending.emplace(record_time(record), &ring);
    }
  };
  for (const auto& [cpu, ring] : events_.rings()) offer(*ring);
  int64_t records = 0;
  for (; !pending.empty(); ++records) {
    PerfRing& ring = *pending.top().second;
    pending.pop();
    const std::string_view record = ring.front();
    record_type(record) == PERF_RECORD_SAMPLE ? handle_sample(record, ring.cpu()) : handle(record);
    ring.pop();
    offer(ring);
  }
  if (!is_paused_) schedule_drain(horizon, records);
}

void PerfClock::schedule_drain(Instant drained_at, int64_t records) {
  const nanoseconds per_record =
      (drained_at - std::exchange(drained_at_, drained_at)) / (records + 1);
  const bool is_calm = drained_at >= calm_from_ && !settings_.follows_threads_closely;
  timer_.call_at(drained_at + std::clamp(per_record * kRecordsPerCalmDrain, kPromptDrainPeriod,
                                         is_calm ? kCalmDrainPeriod : kPromptDrainPeriod));
}

void PerfClock::handle(std::string_view record) {
  const uint32_t type = record_type(record);
  calm_from_ = record_time(record) + kCalmAfter;
  if (type == PERF_RECORD_MMAP2) {
    const auto [task, mapping] = parse_mapping(record);
    if (is_wanted(task.pid)) context_.sink.on_mapping(task, mapping);
  } else if (type == PERF_RECORD_COMM) {
    auto [task, name, is_exec] = parse_name(record);
    if (!is_wanted(task.pid)) return;
    if (is_exec) forget_events_of(task.tid);
    tasks_.on_name(task, std::move(name), is_exec);
  } else if (type == PERF_RECORD_FORK) {
    const auto [task, parent_pid] = parse_task_change(record);
    if (is_wanted(task.pid) && task.pid != parent_pid) {
      context_.sink.on_fork(task.pid, parent_pid, record_time(record));
    }
    if (is_wanted(task.pid)) tasks_.on_start(task, parent_pid);
    context_.sink.on_task_born(task, record_time(record));
  } else if (type == PERF_RECORD_EXIT) {
    const TaskId task = parse_task_change(record).task;
    forget_events_of(task.tid);
    context_.sink.on_task_died(task, record_time(record));
    if (is_wanted(task.pid)) tasks_.on_end(task);
  } else if (type == PERF_RECORD_LOST) {
    handle_losses(parse_lost_count(record));
  } else if (type == PERF_RECORD_THROTTLE) {
    context_.notes.add(
        fmt::format("the kernel throttled sampling (kernel.perf_event_max_sample_rate); lower -F{}",
                    tallies_.empty() ? "" : ", or give -e a longer period"));
  }
}

void PerfClock::forget_events_of(pid_t tid) {
  event_of_thread_.erase(event_of_thread_.lower_bound({tid, 0, 0}),
                         event_of_thread_.lower_bound({tid + 1, 0, 0}));
  deep_stacks_.forget(tid);
}

void PerfClock::handle_sample(std::string_view record, int cpu) {
  auto [sample, event_id] = parse_sample(record, events_.sample_type());
  const auto source = events_.source_of(event_id);
  if (is_paused_ || !source) return;
  bool counts = is_wanted(sample.task.pid);
  if (counts) {
    // A thread with events of its own and inherited ones must count once.
    const auto [counted, is_first] =
        event_of_thread_.try_emplace({sample.task.tid, cpu, *source}, event_id);
    counts = counted->second == event_id;
    if (is_first) tasks_.add(sample.task);
  }
  if (!settings_.wants_stacks && !sample.kernel_stack.empty())
    sample.kernel_stack = sample.kernel_stack.first(1);
  if (*source == kTaskClock) {
    if (counts) handle_time_sample(sample);
  } else if (counts) {
    const SampleOutcome outcome =
        context_.sink.on_event(sample, *source, settings_.events[*source].period);
    tallies_[*source].add_sample(outcome.lacked_stack && !sample.snapshot.stack.empty());
  } else {
    tallies_[*source].add_foreign_sample();
  }
}

void PerfClock::handle_time_sample(RawSample& sample) {
  if (deep_stacks_.replaces(sample)) return;
  sample.cpu = context_.period;
  if (settings_.wants_stacks && sample.snapshot.stack.size() > events_.window() / 2) {
    calm_from_ = sample.time + kCalmAfter;
  }
  const bool has_stack = !sample.snapshot.stack.empty();
  if (context_.sink.on_sample(sample).lacked_stack && has_stack && settings_.wants_stacks) {
    deep_stacks_.on_cut_stack(sample);
  }
  if (sample.needs_stops) deep_stacks_.on_python_thread(sample.task);
}

Result<> check_perf_access(pid_t pid) {
  const pid_t tid = pid == 0 ? 0 : live_thread_or_leader(pid);
  if (open_event(software_event(PERF_COUNT_SW_TASK_CLOCK), tid, -1)) return {};
  const int error = errno;
  if (error == ESRCH || (pid != 0 && is_known_to_have_ended(tid))) return Failure::process_ended();
  return Failure(explain_perf_failure(pid, error));
}

Result<PerfLimits> check_perf(pid_t pid, nanoseconds period) try {
  allow_all_descriptors();  // As the worker does.
  PerfEvents events({period}, period, true);
  if (pid == 0) {
    events.open_on_child(0, false);
  } else if (events.open_on_running(accessible_family_of(pid)).empty()) {
    return Failure::process_ended();
  }
  return PerfLimits{events.sees_system_time(), events.is_short_of_locked_memory()};
} catch (const Error& error) {
  return Failure(error.what());
}

}  // namespace sprof
