#include "sampling/perf_events.hpp"

#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "os/refusals.hpp"
#include "sampling/perf_records.hpp"
#include "sampling/perf_tasks.hpp"

namespace sprof {
namespace {

constexpr uint64_t kReadLostCount = 1U << 4;  // PERF_FORMAT_LOST, since Linux 6.0.

bool means_unknown_attribute(int error) {
  return error == EINVAL || error == E2BIG;
}

bool means_denied(int error) {
  return error == EACCES || error == EPERM;
}

std::string explain_event_failure(pid_t pid, int error) {
  if (error == ENOMEM || error == ENFILE) {
    return fmt::format("the kernel could not make an event: {}", errno_text(error));
  }
  if (!means_unknown_attribute(error)) return explain_perf_failure(pid, error);
  utsname system{};
  return fmt::format("it needs the perf events of Linux 4.1, which this kernel ({}) lacks: {}",
                     uname(&system) == 0 ? system.release : "of unknown version",
                     errno_text(error));
}

// The most that this kernel, and our privileges, allow.
perf_event_attr best_task_clock(bool follow_children) {
  perf_event_attr attributes = software_event(PERF_COUNT_SW_TASK_CLOCK);
  if (!open_event(attributes, 0, -1)) throw Error("{}", explain_event_failure(0, errno));
  const auto keep_unless = [&](bool (*means_no)(int), auto change) {
    perf_event_attr changed = attributes;
    change(changed);
    if (open_event(changed, 0, -1)) {
      attributes = changed;
    } else if (!means_no(errno)) {
      throw Error("{}", explain_event_failure(0, errno));
    }
  };
  attributes.inherit = 1;
  keep_unless(means_denied, [](perf_event_attr& event) { event.exclude_kernel = 0; });
  if (attributes.exclude_kernel == 0) keep_unless([](int) { return true; }, request_kernel_stacks);
  // Without this, losses that no later record reports are left to show as unsampled time.
  keep_unless(means_unknown_attribute,
              [](perf_event_attr& event) { event.read_format = kReadLostCount; });
  // Before Linux 5.13 children inherit the events regardless, and their records are dropped.
  if (!follow_children) {
    keep_unless(means_unknown_attribute, [](perf_event_attr& event) { event.inherit_thread = 1; });
  }
  return attributes;
}

// Only a first guess: the kernel has the last word, when a ring is mapped.
std::optional<LockAllowance> read_lock_allowance() {
  constexpr size_t kDefaultKibPerCpu = 516;
  rlimit limit{};
  if (own_status().has_capability(CAP_IPC_LOCK) || getrlimit(RLIMIT_MEMLOCK, &limit) != 0) {
    return std::nullopt;
  }
  const auto setting = read_file("/proc/sys/kernel/perf_event_mlock_kb");
  const size_t kib = setting ? std::strtoul(setting->c_str(), nullptr, 10) : kDefaultKibPerCpu;
  return LockAllowance{kib * 1024, limit.rlim_cur};
}

struct EventCounts {
  uint64_t count = 0;  // For the task clock, nanoseconds.
  uint64_t lost = 0;
  nanoseconds counting{};  // Not read for the task clock.
  bool is_complete = true;

  nanoseconds time() const { return nanoseconds(count); }
};

// Each event's figures include those of the events inherited from it.
EventCounts read_counts(const std::vector<OpenEvent>& events, EventSource source = kTaskClock) {
  EventCounts sum;
  for (const OpenEvent& event : events) {
    if (event.source != source) continue;
    std::array<uint64_t, 3> figures{};
    sum.is_complete &= read(event.descriptor.get(), figures.data(), sizeof figures) > 0;
    sum.count += figures[0];
    if (source != kTaskClock) sum.counting += nanoseconds(figures[1]);
    sum.lost += figures[source == kTaskClock ? 1 : 2];
  }
  return sum;
}

std::string explain_other_event_failure(const PerfEventKind& kind, pid_t pid, int error) {
  if (kind.source == PerfEventKind::Source::Hardware) {
    if (error == ENOENT || error == ENODEV) {
      return fmt::format(
          "this machine has no hardware counter for {}; virtual machines often have none at all",
          kind.name);
    }
    if (error == EOPNOTSUPP)
      return fmt::format("this machine can count {}, but not sample it", kind.name);
    if (error == EBUSY) return "another program has taken the hardware counters for itself";
  }
  if (error == EINVAL)
    return fmt::format("this machine cannot sample {}, or not with that period", kind.name);
  return explain_event_failure(pid, error);
}

// Goes on past a failure, and returns the last errno, or 0.
int switch_events(const std::vector<OpenEvent>& events, bool is_enabled) {
  int error = 0;
  for (const OpenEvent& event : events) {
    if (ioctl(event.descriptor.get(), is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0) != 0) {
      error = errno;
    }
  }
  return error;
}

template <typename Value>
CpuSet cpus_missing_from(const std::map<int, Value>& by_cpu, CpuSet cpus) {
  std::erase_if(cpus, [&](int cpu) { return by_cpu.contains(cpu); });
  return cpus;
}

}  // namespace

PerfEvents::PerfEvents(SamplingDemand demand, nanoseconds period, bool follow_children,
                       std::vector<EventRequest> others)
    : demand_(demand), attributes_(best_task_clock(follow_children)), others_(std::move(others)) {
  attributes_.sample_period = static_cast<uint64_t>(period.count());
  for (const EventRequest& request : others_) {
    check_other(request);
    demand_.event_samples_per_second += request.burst_sample_rate();
    if (sees_system_time()) continue;
    notes_.push_back(
        fmt::format("{} in the kernel's own code are left out, since counting them takes privilege",
                    request.kind.name));
  }
}

void PerfEvents::check_other(const EventRequest& request) const {
  if (request.kind.source == PerfEventKind::Source::Scheduler && !sees_system_time()) {
    throw Error(
        "{} happen in the kernel, and would count zero without privilege; run sprof as root or "
        "with CAP_PERFMON, set kernel.perf_event_paranoid to 1, or see where threads wait with "
        "--wall",
        request.kind.name);
  }
  if (!open_event(attributes_for(request, -1), 0, -1)) {
    throw Error("{}", explain_other_event_failure(request.kind, 0, errno));
  }
}

// Its samples are laid out as the task clock's. They do not state their period: a software event
// that is asked for that takes a sample every time.
perf_event_attr PerfEvents::attributes_for(const EventRequest& request, int cpu) const {
  perf_event_attr attributes = attributes_;
  attributes.type = perf_type_of(request.kind);
  attributes.config = perf_config_of(request.kind, cpu, hybrid_pmus_);
  attributes.sample_period = request.period;
  attributes.sample_stack_user = static_cast<uint32_t>(window_of_others_);
  attributes.read_format |= PERF_FORMAT_TOTAL_TIME_RUNNING;
  request_samples_only(attributes);
  return attributes;
}

void PerfEvents::open_on_child(pid_t pid, bool enables_at_exec) {
  const TaskId child{pid, pid};
  const CpuSet cpus = prepare_for({&child, 1});
  attributes_.enable_on_exec = enables_at_exec;
  open_on({0, pid}, cpus, OnDenial::Fail);
  attributes_.enable_on_exec = 0;
}

std::vector<TaskId> PerfEvents::open_on_running(std::span<const pid_t> pids) {
  const auto list_tasks = [&] {
    std::vector<TaskId> tasks;
    for (const pid_t pid : pids) {
      const std::vector<pid_t> threads = list_threads(pid);
      if (threads.empty() && !is_known_to_have_ended(pid)) {
        throw Error("the threads of process {} cannot be listed", pid);
      }
      for (const pid_t tid : threads) tasks.push_back({pid, tid});
    }
    return tasks;
  };
  return open_on_all(list_tasks, prepare_for(list_tasks()), OnDenial::Fail);
}

// Makes the rings, and returns the CPUs on which these tasks are to get events.
CpuSet PerfEvents::prepare_for(std::span<const TaskId> tasks) {
  CpuSet cpus = read_affinities(tasks).usable_cpus;
  // They have all ended, which is for the caller to find; the plan needs some CPU.
  if (cpus.empty()) cpus = {*online_cpus().begin()};
  check_event_count(tasks.size(), cpus.size());
  add_rings(cpus_missing_from(rings_, cpus));
  CpuSet online = online_cpus();
  if (plan_events(events_per_cpu(tasks.size()), cpus.size(), online.size(), descriptor_limit()) ==
      EventPlan::OnOnlineCpus) {
    cpus.merge(online);
  }
  for (const auto& [cpu, events] : events_) cpus.insert(cpu);
  return cpus;
}

size_t PerfEvents::count_events() const {
  size_t count = 0;
  for (const auto& [cpu, events] : events_) count += events.descriptors.size();
  return count;
}

size_t PerfEvents::count_standby_events() const {
  size_t count = 0;
  for (const auto& [cpu, events] : events_) {
    if (!rings_.contains(cpu)) count += events.descriptors.size();
  }
  return count;
}

void PerfEvents::check_event_count(size_t threads, size_t cpus) const {
  const EventPlan plan = plan_events(events_per_cpu(threads), cpus, cpus, descriptor_limit());
  if (plan == EventPlan::TooManyForDescriptors) throw Error("{}", explain_descriptor_limit());
  if (plan == EventPlan::TooManyForKernel ||
      count_events() + events_per_cpu(threads) * cpus > kMostEvents) {
    throw Error(
        "{} threads on {} CPUs need more than the {} events that sprof opens at most; confine "
        "them to fewer CPUs with 'taskset -a -p', or start the program with 'sprof run'",
        threads, cpus, kMostEvents);
  }
}

void PerfEvents::add_rings(const CpuSet& cpus) {
  if (cpus.empty()) return;
  if (!others_.empty()) hybrid_pmus_ = read_hybrid_pmus();  // They list only the online CPUs.
  RingBudget budget{.new_rings = cpus.size(),
                    .existing_rings = rings_.size(),
                    .possible_cpus = possible_cpus_,
                    .allowance = read_lock_allowance()};
  for (const auto& [cpu, ring] : rings_) budget.pinned_bytes += ring->pinned_bytes();
  const RingPlan plan = plan_rings(demand_, budget);
  bool is_cut_by_allowance = plan.is_cut_by_allowance;
  std::string shortage = is_cut_by_allowance
                             ? explain_locked_memory()
                             : fmt::format("sprof pins at most {} MiB for all {} CPUs",
                                           kMostPinnedBytes >> 20, rings_.size() + cpus.size());
  for (size_t size = plan.size; size >= smallest_ring_for(window()); size /= 2) {
    const int error = try_rings(cpus, size);
    if (error == 0) {
      if (window() != 0) return;
      choose_window(size, shortage);
      is_short_of_locked_memory_ =
          is_cut_by_allowance && demand_.wants_stacks && window() <= kUsefulWindow;
      return;
    }
    if (error == EPERM) {
      is_cut_by_allowance = true;
      shortage = "this user's other recordings take up kernel.perf_event_mlock_kb, and " +
                 explain_locked_memory();
    } else if (error == ENOMEM) {
      shortage = "memory is short";
      notes_.push_back("smaller buffers, since " + shortage);
    } else {
      throw Error("{}", explain_event_failure(0, error));
    }
  }
  throw Error("{}", shortage);
}

// All or none. Returns 0 or an errno.
int PerfEvents::try_rings(const CpuSet& cpus, size_t size) {
  const size_t watermark =
      plan_watermark(demand_, size, window() != 0 ? window() : plan_window(demand_, size));
  std::map<int, std::unique_ptr<PerfRing>> made;
  for (const int cpu : cpus) {
    auto ring = PerfRing::create(cpu, size, watermark);
    if (!ring) return errno;
    made.emplace(cpu, std::move(ring));
  }
  rings_.merge(made);
  return 0;
}

void PerfEvents::choose_window(size_t ring_size, const std::string& shortage) {
  request_records(attributes_, static_cast<uint32_t>(plan_window(demand_, ring_size)));
  window_of_others_ = plan_event_window(demand_, ring_size);
  if (demand_.wants_stacks && window() <= kUsefulWindow) {
    notes_.push_back(fmt::format("smaller buffers: {} KiB of stack per sample, since {}",
                                 window() / 1024, shortage));
  }
}

void PerfEvents::connect(const FileDescriptor& event, int cpu) const {
  const auto ring = rings_.find(cpu);
  if (ring != rings_.end() &&
      ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, ring->second->descriptor()) != 0) {
    throw Error("an event cannot be given its buffer: {}", errno_text(errno));
  }
}

void PerfEvents::keep(FileDescriptor event, EventSource source, int cpu) {
  connect(event, cpu);
  if (!others_.empty()) {
    uint64_t id = 0;
    if (ioctl(event.get(), PERF_EVENT_IOC_ID, &id) != 0) {
      throw Error("the kernel will not tell an event's id: {}", errno_text(errno));
    }
    sources_[id] = source;
  }
  events_[cpu].descriptors.push_back({std::move(event), source});
}

std::optional<EventSource> PerfEvents::source_of(uint64_t event_id) const {
  if (others_.empty()) return kTaskClock;
  const auto found = sources_.find(event_id);
  return found == sources_.end() ? std::nullopt : std::optional(found->second);
}

// False if the thread has ended or is left out.
bool PerfEvents::open_on(TaskId task, const CpuSet& cpus, OnDenial on_denial) {
  const auto open = [&](EventSource source, int cpu) {
    const bool is_clock = source == kTaskClock;
    FileDescriptor event =
        open_event(is_clock ? attributes_ : attributes_for(others_[source], cpu), task.tid, cpu);
    if (event) {
      keep(std::move(event), source, cpu);
      return true;
    }
    const int error = errno;
    // A zombie has no memory by which to call it dumpable.
    if (error == ESRCH || (means_denied(error) && is_known_to_have_ended(task.tid))) return false;
    const std::string cause =
        is_clock ? explain_event_failure(task.pid, error)
                 : explain_other_event_failure(others_[source].kind, task.pid, error);
    if (on_denial == OnDenial::Fail || !means_denied(error)) throw Error("{}", cause);
    notes_.push_back(fmt::format("process {} is not sampled on CPUs that came into use later: {}",
                                 task.pid, cause));
    return false;
  };
  for (const int cpu : cpus) {
    if (!open(kTaskClock, cpu)) return false;
    for (EventSource source = 0; source < others_.size(); ++source) {
      if (!open(source, cpu)) return false;
    }
  }
  return true;
}

// Threads that appear meanwhile may or may not have inherited events, so they get their own.
std::vector<TaskId> PerfEvents::open_on_all(const TaskLister& list_tasks, const CpuSet& cpus,
                                            OnDenial on_denial) {
  constexpr int kRounds = 4;
  std::set<pid_t> tried;
  std::vector<TaskId> opened;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<TaskId> tasks = list_tasks();
    std::erase_if(tasks, [&](TaskId task) { return !tried.insert(task.tid).second; });
    if (tasks.empty()) break;
    check_event_count(tasks.size(), cpus.size());
    for (const TaskId task : tasks) {
      if (open_on(task, cpus, on_denial)) opened.push_back(task);
    }
  }
  return opened;
}

void PerfEvents::extend_to(const CpuSet& cpus, const TaskLister& list_tasks) {
  const CpuSet without_ring = cpus_missing_from(rings_, cpus);
  const CpuSet without_events = cpus_missing_from(events_, cpus);
  try {
    add_rings(without_ring);
    for (const int cpu : without_ring) {
      if (without_events.contains(cpu)) continue;
      for (const OpenEvent& event : events_.at(cpu).descriptors) connect(event.descriptor, cpu);
    }
    if (!without_events.empty()) open_on_all(list_tasks, without_events, OnDenial::LeaveOut);
    for (const int cpu : without_events) {
      if (const int error = switch_events(events_[cpu].descriptors, true)) {
        throw Error("an event cannot be enabled: {}", errno_text(error));
      }
    }
  } catch (const Error&) {
    for (const int cpu : without_events) events_.erase(cpu);
    for (const int cpu : without_ring) rings_.erase(cpu);
    throw;
  }
}

// Unmapping a ring disconnects its events.
void PerfEvents::release_ring(int cpu) {
  CpuEvents& events = events_[cpu];
  events.time_with_ring = events.time_read = read_counts(events.descriptors).time();
  rings_.erase(cpu);
}

PerfEvents::StandbyUse PerfEvents::read_standby_use() {
  StandbyUse use;
  for (auto& [cpu, events] : events_) {
    if (rings_.contains(cpu)) continue;
    const EventCounts counts = read_counts(events.descriptors);
    const nanoseconds time = counts.time();
    if (counts.is_complete && time == std::exchange(events.time_read, time)) continue;
    use.is_new = true;
    if (!counts.is_complete || time - events.time_with_ring >= demand_.period) {
      use.busy_cpus.insert(cpu);
    }
  }
  return use;
}

bool PerfEvents::set_enabled(bool is_enabled) const {
  int last_error = 0;
  for (const auto& [cpu, events] : events_) {
    if (const int error = switch_events(events.descriptors, is_enabled)) last_error = error;
  }
  errno = last_error;
  return last_error == 0;
}

uint64_t PerfEvents::count_lost_records() const {
  uint64_t lost = 0;
  if (attributes_.read_format == 0) return lost;
  for (const auto& [cpu, events] : events_) lost += read_counts(events.descriptors).lost;
  return lost;
}

std::vector<EventReading> PerfEvents::read_others() const {
  std::vector<EventReading> readings(others_.size());
  if (readings.empty()) return readings;
  for (const auto& [cpu, events] : events_) {
    const nanoseconds running = read_counts(events.descriptors).time();
    for (EventSource source = 0; source < readings.size(); ++source) {
      const EventCounts counts = read_counts(events.descriptors, source);
      readings[source].count += counts.count;
      readings[source].counting += counts.counting;
      readings[source].lost_samples += counts.lost;
      readings[source].running += running;
    }
  }
  return readings;
}

}  // namespace sprof
