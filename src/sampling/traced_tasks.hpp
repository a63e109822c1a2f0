#pragma once

#include "sampling/clock.hpp"

namespace sprof {

// Tells the sink of the tasks that the tracer sees, for clocks that have no events of their own.
class TracedTasks : public TraceObserver {
 public:
  explicit TracedTasks(const ClockContext& context) : sink_(context.sink) {
    context.tracer.add_observer(*this, ObserverRank::Tasks);
  }

  void on_fork(Thread& child, Process& parent) override {
    if (child.process->is_recorded()) sink_.on_fork(child.process->pid, parent.pid, now());
  }
  void on_thread_start(Thread& thread) override {
    if (thread.process->is_recorded()) sink_.on_task_start({thread.process->pid, thread.tid}, 0);
  }
  void on_thread_end(Thread& thread) override {
    sink_.on_task_end({thread.process->pid, thread.tid});
  }
  void on_exec(Thread& thread, pid_t /*former_tid*/) override {
    if (thread.process->is_recorded()) sink_.on_exec(thread.process->pid);
  }

 private:
  SampleSink& sink_;
};

}  // namespace sprof
