#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "arch/x86/snapshot.hpp"
#include "tracer/procfs.hpp"
#include "tracer/tracer.hpp"

namespace sprof {

struct TaskId {
  pid_t pid = 0;
  pid_t tid = 0;
};

struct RawSample {
  TaskId task;
  Snapshot snapshot;
  nanoseconds cpu{};
  bool in_kernel = false;
  bool is_live = false;  // Taken just now, so /proc describes it; else the events before it do.
};

struct SampleOutcome {
  bool is_whole = false;
  bool lacked_stack = false;
  bool lacked_registers = false;
  RuntimeAddress stack_top;
};

using WaitId = size_t;

// Where every clock sends what it sees, in the order in which it happened.
class SampleSink {
 public:
  virtual ~SampleSink() = default;

  virtual void on_task_start(TaskId task, pid_t parent_pid) = 0;  // No parent at attach.
  virtual void on_task_end(TaskId task) = 0;
  virtual void on_exec(pid_t pid) = 0;
  virtual void on_name(TaskId task, std::string name) = 0;
  virtual void on_mapping(TaskId task, const Mapping& mapping) = 0;
  virtual void on_events_missed() = 0;
  virtual void on_samples_lost(uint64_t count, nanoseconds cpu) = 0;
  virtual SampleOutcome on_sample(RawSample& sample) = 0;

  // Wall time. A WaitId is good until the recording is next cleared.
  virtual std::pair<WaitId, SampleOutcome> on_sleep(RawSample& sample, std::string_view call) = 0;
  virtual void on_waited(WaitId wait, nanoseconds time) = 0;
  virtual void on_elapsed(TaskId task, nanoseconds elapsed, nanoseconds runnable) = 0;
};

struct ClockContext {
  EventLoop& loop;
  Activity& activity;
  Tracer& tracer;
  SampleSink& sink;
  Notes& notes;
  nanoseconds period;
};

// A source of samples. It starts paused.
class Clock {
 public:
  virtual ~Clock() = default;

  virtual void resume() = 0;
  virtual void pause() = 0;
  virtual void flush() {}  // Hands over everything up to now.
};

}  // namespace sprof
