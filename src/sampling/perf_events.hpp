#pragma once

#include <map>
#include <unordered_map>

#include "sampling/event_tally.hpp"
#include "sampling/perf_cpus.hpp"
#include "sampling/perf_plan.hpp"
#include "sampling/perf_ring.hpp"

namespace sprof {

// What a descriptor counts: the task clock, or the other event with this index.
using EventSource = size_t;
constexpr EventSource kTaskClock = SIZE_MAX;

struct OpenEvent {
  FileDescriptor descriptor;
  EventSource source;
};

// The events that sample the targets, and the rings that they write to. The kernel maps an
// inherited event's ring only if the event is tied to one CPU, so both are kept by CPU.
//
// A CPU that the targets may not use has no ring, but it has events where those are cheap. Children
// inherit such standby events, their counts tell when a task has come to that CPU after all, and a
// ring that is given to them later serves the whole family at once.
//
// What the kernel refuses is thrown as an Error that names the cause.
class PerfEvents {
 public:
  using TaskLister = std::function<std::vector<TaskId>()>;

  // `demand` sizes the rings; `period` is what the task clock gets, and with zero it only counts.
  PerfEvents(SamplingDemand demand, nanoseconds period, bool follow_children,
             std::vector<EventRequest> others = {});

  // Each opens disabled events. The first to be called fixes the window.
  void open_on_child(pid_t pid, bool enables_at_exec);  // 0: as if we were that child.
  std::vector<TaskId> open_on_running(std::span<const pid_t> pids);

  // Starts sampling on more CPUs. If that fails, they are left as they were.
  void extend_to(const CpuSet& cpus, const TaskLister& list_tasks);
  void release_ring(int cpu);

  const std::map<int, std::unique_ptr<PerfRing>>& rings() const { return rings_; }
  size_t count_standby_events() const;
  bool covers_every_cpu() const { return rings_.size() >= possible_cpus_; }

  // Whether tasks have run on a CPU without a ring since the last call, and on which of those they
  // have by now missed a sample.
  struct StandbyUse {
    bool is_new = false;
    CpuSet busy_cpus;
  };
  StandbyUse read_standby_use();

  [[nodiscard]] bool set_enabled(bool is_enabled) const;  // Fails with errno set.
  uint64_t count_lost_records() const;                    // As far as the kernel tells.
  std::vector<EventReading> read_others() const;
  std::optional<EventSource> source_of(uint64_t event_id) const;
  void close() { events_.clear(); }

  size_t window() const { return attributes_.sample_stack_user; }
  size_t window_of_others() const { return window_of_others_; }
  uint64_t sample_type() const { return attributes_.sample_type; }
  bool sees_system_time() const { return attributes_.exclude_kernel == 0; }
  bool is_short_of_locked_memory() const { return is_short_of_locked_memory_; }
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  struct CpuEvents {
    std::vector<OpenEvent> descriptors;
    nanoseconds time_with_ring{};  // The count when the CPU last lost its ring.
    nanoseconds time_read{};
  };

  enum class OnDenial { Fail, LeaveOut };

  CpuSet prepare_for(std::span<const TaskId> tasks);
  void check_event_count(size_t threads, size_t cpus) const;
  void add_rings(const CpuSet& cpus);
  int try_rings(const CpuSet& cpus, size_t size);
  void choose_window(size_t ring_size, const std::string& shortage);
  void check_other(const EventRequest& request) const;
  perf_event_attr attributes_for(const EventRequest& request, int cpu) const;
  size_t events_per_cpu(size_t threads) const { return threads * (1 + others_.size()); }
  void keep(FileDescriptor event, EventSource source, int cpu);
  bool open_on(TaskId task, const CpuSet& cpus, OnDenial on_denial);
  std::vector<TaskId> open_on_all(const TaskLister& list_tasks, const CpuSet& cpus,
                                  OnDenial on_denial);
  void connect(const FileDescriptor& event, int cpu) const;
  size_t count_events() const;

  SamplingDemand demand_;
  perf_event_attr attributes_;
  std::vector<EventRequest> others_;
  size_t window_of_others_ = 0;
  std::map<int, uint32_t> hybrid_pmus_;
  std::unordered_map<uint64_t, EventSource> sources_;  // By event id, if there are others.
  size_t possible_cpus_ = count_possible_cpus();
  std::map<int, std::unique_ptr<PerfRing>> rings_;
  std::map<int, CpuEvents> events_;
  std::vector<std::string> notes_;
  bool is_short_of_locked_memory_ = false;
};

}  // namespace sprof
