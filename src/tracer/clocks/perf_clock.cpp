#include "tracer/clocks/perf_clock.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <queue>
#include <random>

#include "base/error.hpp"
#include "tracer/clocks/perf_records.hpp"
#include "tracer/diagnosis.hpp"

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

constexpr size_t kLargestWindow = 65528;  // A record's size has 16 bits.
constexpr size_t kSmallestWindow = 4096;
constexpr nanoseconds kRingHolds = 50ms;
constexpr size_t kSmallestRing = 64 << 10;
constexpr size_t kLargestRing = 32 << 20;

constexpr uint64_t kReadLostCount = 1U << 4;  // PERF_FORMAT_LOST, since Linux 6.0.

// Children inherit a period that cannot be changed afterwards, so it cannot be jittered. Being off
// by a random 1 to 2% makes it drift through any loop that has the period that was asked for.
nanoseconds detuned(nanoseconds period) {
  std::random_device random;
  const nanoseconds offset = period * std::uniform_int_distribution(1000, 2000)(random) / 100'000;
  return random() % 2 == 0 ? period + offset : period - offset;
}

size_t records_per_ring(nanoseconds period) {
  return std::max<size_t>(16, static_cast<size_t>(kRingHolds / period));
}

size_t wanted_ring_size(size_t window, nanoseconds period) {
  return std::clamp(std::bit_ceil(window * records_per_ring(period)), 8 * kSmallestRing,
                    kLargestRing);
}

struct Rings {
  std::vector<std::unique_ptr<PerfRing>> rings;
  size_t size = 0;
};

Rings largest_rings_up_to(size_t size) {
  const auto cpus = static_cast<int>(sysconf(_SC_NPROCESSORS_CONF));
  for (; size >= kSmallestRing; size /= 2) {
    Rings made{.size = size};
    int cpu = 0;
    for (; cpu < cpus; ++cpu) {
      auto ring = PerfRing::create(cpu, size);
      if (!ring && errno != ENODEV) break;  // An offline CPU needs none.
      if (ring) made.rings.push_back(std::move(ring));
    }
    if (cpu == cpus) return made;
    if (errno != EPERM && errno != ENOMEM) throw Error("{}", explain_perf_failure(0, errno));
  }
  throw Error("{}", explain_locked_memory());
}

// The most that this kernel, and our privileges, allow.
perf_event_attr best_task_clock(bool follow_children) {
  perf_event_attr attributes = software_event(PERF_COUNT_SW_TASK_CLOCK);
  if (!open_event(attributes, 0, -1)) throw Error("{}", explain_perf_failure(0, errno));
  const auto keep_if_allowed = [&](auto change) {
    perf_event_attr changed = attributes;
    change(changed);
    if (open_event(changed, 0, -1)) attributes = changed;
  };
  attributes.inherit = 1;
  keep_if_allowed([](perf_event_attr& event) { event.exclude_kernel = 0; });
  keep_if_allowed([](perf_event_attr& event) { event.read_format = kReadLostCount; });
  if (!follow_children) keep_if_allowed([](perf_event_attr& event) { event.inherit_thread = 1; });
  return attributes;
}

}  // namespace

PerfClock::PerfClock(const ClockContext& context, PerfSettings settings)
    : context_(context),
      settings_(settings),
      attributes_(best_task_clock(settings.follow_children)),
      deep_stacks_(context),
      timer_(context.loop, [this] { flush(); }) {
  context_.period = detuned(context.period);
  attributes_.sample_period = static_cast<uint64_t>(context_.period.count());
  create_rings();
}

void PerfClock::create_rings() {
  const size_t wanted_window = settings_.wants_stacks ? kLargestWindow : 64;
  Rings made = largest_rings_up_to(wanted_ring_size(wanted_window, context_.period));
  rings_ = std::move(made.rings);
  const size_t room = made.size / records_per_ring(context_.period) & ~size_t{7};
  const size_t window = std::min(wanted_window, std::max(room, kSmallestWindow));
  if (window < wanted_window / 2 && made.size < kLargestRing) {
    context_.notes.add(fmt::format("smaller buffers: {} KiB of stack per sample, since {}",
                                   window / 1024, explain_locked_memory()));
  }
  request_records(attributes_, static_cast<uint32_t>(window));
  deep_stacks_.set_window(window);
  for (const auto& ring : rings_) {
    ring_sources_.emplace_back(
        context_.loop, [this] { flush(); }, ring->descriptor());
  }
}

// The kernel maps an inherited event's ring only if the event is tied to one CPU.
bool PerfClock::open_events(pid_t tid, pid_t pid_to_blame) {
  for (const auto& ring : rings_) {
    FileDescriptor event = open_event(attributes_, tid, ring->cpu());
    if (!event && (errno == ESRCH || Thread{tid}.has_exited()) && errno != EMFILE) return false;
    if (!event || ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor()) != 0) {
      const int error = errno;
      events_.clear();  // The diagnosis needs descriptors too.
      throw Error("{}", explain_perf_failure(pid_to_blame, error));
    }
    events_.push_back(std::move(event));
  }
  return true;
}

void PerfClock::add_launched(pid_t pid, bool starts_at_exec) {
  roots_.insert(pid);
  starts_by_itself_ = starts_at_exec;
  attributes_.enable_on_exec = starts_at_exec;
  open_events(pid, 0);
  if (!starts_at_exec) context_.sink.on_task_start({pid, pid}, 0);
}

// Threads that appear meanwhile may have inherited events as well; handle_sample sorts that out.
void PerfClock::add_running(pid_t pid) {
  constexpr int kRounds = 4;
  constexpr size_t kSpareDescriptors = 16;
  roots_.insert(pid);
  std::vector<FileDescriptor> spares(kSpareDescriptors);  // Binaries and output need some.
  for (FileDescriptor& spare : spares) spare = FileDescriptor(dup(rings_.front()->descriptor()));
  std::set<pid_t> tried;
  std::vector<pid_t> opened;
  for (int round = 0; round < kRounds; ++round) {
    for (const pid_t tid : list_threads(pid)) {
      if (tried.insert(tid).second && open_events(tid, pid)) opened.push_back(tid);
    }
  }
  spares.clear();
  for (const pid_t tid : opened) context_.sink.on_task_start({pid, tid}, 0);
}

void PerfClock::resume() {
  is_paused_ = false;
  if (!std::exchange(starts_by_itself_, false)) {
    for (const FileDescriptor& event : events_) ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
    context_.sink.on_events_missed();
  }
  deep_stacks_.resume();
  calm_from_ = now() + kCalmAfter;
  timer_.call_in(kPromptDrainPeriod);
}

void PerfClock::pause() {
  for (const FileDescriptor& event : events_) ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0);
  deep_stacks_.pause();
  flush();
  count_late_losses();
  is_paused_ = true;
  timer_.cancel();
}

// A ring tells of its losses with its next record, which may never come.
void PerfClock::count_late_losses() {
  if (attributes_.read_format == 0) return;
  uint64_t lost = 0;
  for (const FileDescriptor& event : events_) {
    std::array<uint64_t, 2> count_and_lost{};
    if (read(event.get(), count_and_lost.data(), sizeof count_and_lost) > 0) {
      lost += count_and_lost[1];
    }
  }
  report_losses_up_to(lost);
}

void PerfClock::report_losses_up_to(uint64_t total) {
  if (total <= reported_losses_) return;
  const uint64_t count = total - std::exchange(reported_losses_, total);
  context_.sink.on_samples_lost(count, context_.period * static_cast<int64_t>(count));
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
  for (const auto& ring : rings_) offer(*ring);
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
  SampleSink& sink = context_.sink;
  const uint32_t type = record_type(record);
  calm_from_ = record_time(record) + kCalmAfter;
  if (type == PERF_RECORD_MMAP2) {
    const auto [task, mapping] = parse_mapping(record);
    if (is_wanted(task.pid)) sink.on_mapping(task, mapping);
  } else if (type == PERF_RECORD_COMM) {
    auto [task, name, is_exec] = parse_name(record);
    if (!is_wanted(task.pid)) return;
    if (is_exec) {
      forget_events_of(task.tid);
      sink.on_exec(task.pid);
    }
    sink.on_name(task, std::move(name));
  } else if (type == PERF_RECORD_FORK) {
    const auto [task, parent_pid] = parse_task_change(record);
    if (is_wanted(task.pid)) sink.on_task_start(task, parent_pid);
  } else if (type == PERF_RECORD_EXIT) {
    const TaskId task = parse_task_change(record).task;
    forget_events_of(task.tid);
    sink.on_task_end(task);
  } else if (type == PERF_RECORD_LOST) {
    report_losses_up_to(lost_records_ += parse_lost_count(record));
  } else if (type == PERF_RECORD_THROTTLE) {
    context_.notes.add(
        "the kernel throttled sampling (kernel.perf_event_max_sample_rate); lower -F");
  }
}

void PerfClock::forget_events_of(pid_t tid) {
  event_of_thread_.erase(event_of_thread_.lower_bound({tid, 0}),
                         event_of_thread_.lower_bound({tid + 1, 0}));
  deep_stacks_.forget(tid);
}

void PerfClock::handle_sample(std::string_view record, int cpu) {
  auto [sample, event_id] = parse_sample(record);
  if (is_paused_ || !is_wanted(sample.task.pid)) return;
  // A thread with events of its own and inherited ones must count once.
  if (event_of_thread_.try_emplace({sample.task.tid, cpu}, event_id).first->second != event_id) {
    return;
  }
  if (deep_stacks_.replaces(sample, record_time(record))) return;
  sample.cpu = context_.period;
  if (settings_.wants_stacks && sample.snapshot.stack.size() > attributes_.sample_stack_user / 2) {
    calm_from_ = record_time(record) + kCalmAfter;
  }
  const bool has_stack = !sample.snapshot.stack.empty();
  if (context_.sink.on_sample(sample).lacked_stack && has_stack && settings_.wants_stacks) {
    deep_stacks_.on_cut_stack(sample);
  }
}

void PerfClock::close() {
  events_.clear();
}

std::optional<std::string> perf_access_obstacle(pid_t pid) {
  const auto tid = pid == 0 ? 0 : live_thread_of(pid);
  if (!tid) return "";
  if (open_event(software_event(PERF_COUNT_SW_TASK_CLOCK), *tid, -1)) return std::nullopt;
  return explain_perf_failure(pid, errno);
}

PerfAvailability check_perf(pid_t pid, nanoseconds period) try {
  const perf_event_attr attributes = best_task_clock(true);
  if (auto obstacle = perf_access_obstacle(pid)) return {std::move(obstacle)};
  const size_t wanted = wanted_ring_size(kLargestWindow, period);
  return {std::nullopt, attributes.exclude_kernel == 0,
          largest_rings_up_to(wanted).size < wanted / 2};
} catch (const Error& error) {
  return {error.what()};
}

}  // namespace sprof
