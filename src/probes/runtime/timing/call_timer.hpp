#pragma once

#include "probes/runtime/code_layout.hpp"
#include "probes/runtime/probe_context.hpp"
#include "probes/runtime/stub_memory.hpp"
#include "probes/runtime/timing/event_logs.hpp"

namespace sprof {

// Times the calls of one address space. Until it is started, it does nothing.
class CallTimer {
 public:
  CallTimer(ProbeContext& context, StubMemory& memory, const CodeLayout& code)
      : context_(context), memory_(memory), code_(code) {}

  // Measures the probes' own cost in this thread, unless that is known for its ABI.
  void calibrate(Thread& thread);

  // The first chunk of memory for logs, which start() takes once there is a control block.
  Result<LogPool> map_pool(TargetMapper& mapper, Abi abi) const;
  void start(LogPool pool, Abi abi);
  void inherit(const CallTimer& parent, Abi abi);

  void on_thread_start(Thread& thread);
  void on_thread_end(const Thread& thread);

  // For a stub that has trapped because its thread has no log, or a full one.
  void renew_log(Thread& thread, Registers& registers, bool may_freeze);

  // These keep our own time out of a thread's; see EventLogs.
  void note_breakpoint(pid_t tid, bool is_followed_by_event);
  std::optional<EventLogs::Mark> mark(pid_t tid) const;
  void exclude_time_since(pid_t tid, const std::optional<EventLogs::Mark>& mark);

  void replay();
  void collect();
  void finish();  // After the last collect().

 private:
  ProbeContext& context_;
  StubMemory& memory_;
  const CodeLayout& code_;
  std::unique_ptr<EventLogs> logs_;
};

}  // namespace sprof
