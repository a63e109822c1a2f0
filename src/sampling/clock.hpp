#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "arch/x86/snapshot.hpp"
#include "os/glibc_locks.hpp"
#include "os/procfs.hpp"
#include "tracer/tracer.hpp"

namespace sprof {

struct TaskId {
  pid_t pid = 0;
  pid_t tid = 0;
};

// All times are on CLOCK_MONOTONIC.
struct TimeSpan {
  Instant begin;
  Instant end;

  static TimeSpan starting_at(Instant begin, nanoseconds length) { return {begin, begin + length}; }
  static TimeSpan ending_at(Instant end, nanoseconds length) { return {end - length, end}; }
  nanoseconds length() const { return end - begin; }
};

struct RawSample {
  TaskId task;
  Instant time;  // A moment at which the thread had this very stack.
  Snapshot snapshot;
  nanoseconds cpu{};                       // Used before `time`, though not always just before.
  std::span<const uint64_t> kernel_stack;  // Leaf first, where the kernel gives it.
  bool may_wait_for_lock = false;          // The outcome is to say whether it does.
  bool is_live = false;  // Taken just now, so /proc describes it; else the events before it do.

  // For an interpreter's frames, which are on the heap. The sink sets the last two.
  const TargetMemory* memory = nullptr;  // Only if the thread was stopped or asleep.
  RuntimeAddress futex;                  // Of the system call that it was in, if any.
  bool has_read_heap = false;            // That counts on the thread not having moved.
  bool needs_stops = false;              // It has such frames, and they were out of reach.
};

struct SampleOutcome {
  bool is_whole = false;
  bool lacked_stack = false;
  bool lacked_registers = false;
  RuntimeAddress stack_top;
  std::optional<LockFunction> lock_function;
};

// A place where a thread was off its CPU. It is good until the recording is next cleared.
using WaitId = size_t;

// A part of one sleep. The parts come in order, and each begins where the last one ended.
struct WaitPart {
  TimeSpan span;
  std::optional<TaskId> lock_holder;  // Of the lock that it waited for, where that is known.
};

// What kept a thread that was not asleep from running.
enum class Delay { WaitingForCpu, StoppedBySprof };

// Where every clock sends what it sees, in the order in which it happened.
class SampleSink {
 public:
  virtual ~SampleSink() = default;

  virtual void on_task_start(TaskId task, pid_t parent_pid) = 0;      // No parent at attach.
  virtual void on_fork(pid_t child, pid_t parent, Instant time) = 0;  // Before the child's start.
  virtual void on_task_end(TaskId task) = 0;
  virtual void on_exec(pid_t pid) = 0;
  virtual void on_name(TaskId task, std::string name) = 0;
  virtual void on_mapping(TaskId task, const Mapping& mapping) = 0;
  virtual void on_events_missed() = 0;
  virtual void on_samples_lost(uint64_t count, nanoseconds cpu) = 0;
  virtual void before_early_resume(const RawSample& sample) = 0;  // on_sample comes after it.
  virtual SampleOutcome on_sample(RawSample& sample) = 0;
  // `count` occurrences of the event that has this index among those asked for.
  virtual SampleOutcome on_event(RawSample& sample, size_t event, uint64_t count) = 0;
  virtual void on_own_work(TaskId task, TimeSpan span) = 0;  // The thread ran for sprof.

  // Wall time. Elapsed time that no sample or wait covers is shown as unsampled.
  virtual void on_elapsed(TaskId task, nanoseconds elapsed, nanoseconds running) = 0;
  virtual std::pair<WaitId, SampleOutcome> on_sleep(RawSample& sample, std::string_view call) = 0;
  virtual WaitId on_hidden_sleep(TaskId task) = 0;
  virtual void on_waited(WaitId wait, const WaitPart& part) = 0;

  // A delay in a known place or in none; or wherever the thread was running at about that time.
  // Its length is exact, and its position is good to the time between two polls.
  virtual void on_delay(TaskId task, Delay delay, std::optional<WaitId> place, TimeSpan span) = 0;
  virtual void on_delay_in_run(TaskId task, Delay delay, TimeSpan span) = 0;

  // For a clock that hears of tasks late: after on_task_start, and before on_task_end.
  virtual void on_task_born(TaskId task, Instant time) = 0;
  virtual void on_task_died(TaskId task, Instant time) = 0;
  virtual void on_paused() = 0;  // From here on, a lifetime is not all recorded time.
};

struct ClockContext {
  EventLoop& loop;
  Activity& activity;
  Tracer& tracer;
  SampleSink& sink;
  Notes& notes;
  nanoseconds period;
};

enum class ClockKind { Auto, Perf, Ptrace, Itimer };

struct ClockTraits {
  std::optional<ClockKind> kind;    // Nothing if it takes no samples.
  bool traces_every_thread = true;  // Else it learns of threads by itself.
  bool sees_system_time = true;
};

// What the samples of the events beside time have left out, since the last clear.
struct EventGaps {
  std::vector<uint64_t> unsampled;  // For each event.
  std::vector<std::string> notes;
};

// For a clock that has sampled less often than it was set to, since the last clear.
struct LoweredRate {
  unsigned lowest = 0;
  double share = 0;  // Of the threads' time.
  unsigned mean = 0;
};

// A source of samples, and of the news of tasks. It starts paused.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual ClockTraits traits() const = 0;

  // Before anything is touched, for each target on the command line: these refuse with an Error.
  virtual void check_program(const std::string& /*path*/, bool /*profiles_itself*/) const {}
  virtual void check_process(pid_t /*pid*/) const {}

  virtual void resume() = 0;
  virtual void pause() = 0;
  virtual void flush() {}  // Hands over everything up to now.
  virtual void clear() {}  // The sink has been cleared, just after a flush.
  virtual EventGaps event_gaps() { return {}; }
  virtual std::optional<LoweredRate> lowered_rate() const { return std::nullopt; }
  virtual void close() {}  // After the tracer has detached: leaves nothing in the targets.
};

}  // namespace sprof
