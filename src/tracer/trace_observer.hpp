#pragma once

#include "tracer/thread.hpp"

namespace sprof {

enum class SignalFate { Deliver, Suppress };

// What clocks and probes hear from the tracer. They may read and change a stopped thread, but only
// the tracer resumes it. A Freeze handles other threads' stops, so callbacks can nest inside one.
class TraceObserver {
 public:
  virtual ~TraceObserver() = default;

  // A process that was running has been seized. None of its threads is stopped.
  virtual void on_attach(Process& /*process*/) {}

  // The child is stopped before its first instruction. Its memory is the parent's own when their
  // `space` is the same, and else a copy from a moment ago: the parent's may have changed since.
  virtual void on_fork(Thread& /*child*/, Process& /*parent*/) {}

  // The only thread is stopped before the new program's first instruction, in a new `space`. It
  // now has the process's id, whatever it had before. `run` begins with this.
  virtual void on_exec(Thread& /*thread*/, pid_t /*former_tid*/) {}

  // Comes after on_attach or on_fork. The thread is stopped unless it was there at attach.
  virtual void on_thread_start(Thread& /*thread*/) {}

  // These two come also after a release. An ended thread or process is still in /proc.
  virtual void on_thread_end(Thread& /*thread*/) {}
  virtual void on_process_end(Process& /*process*/) {}

  // The first observer to suppress a signal is the last to hear of it.
  virtual SignalFate on_signal(Thread& /*thread*/, const siginfo_t& /*info*/) {
    return SignalFate::Deliver;
  }

  // The stop that Thread::interrupt asked for, any that took its place, or a suppressed signal's.
  virtual void on_interrupted(Thread& /*thread*/) {}

  // Only calls that the tracer happens to be watching, before they take effect.
  virtual void on_system_call(Thread& /*thread*/, const Registers& /*registers*/) {}

  // Undo every change now: the process is about to run untraced. Its threads may be running. From
  // the start of a detach, a new child gets on_fork and then this; an exec gets on_exec and this.
  virtual void before_release(Process& /*process*/) {}
};

}  // namespace sprof
