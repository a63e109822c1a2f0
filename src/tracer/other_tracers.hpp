#pragma once

#include <functional>
#include <unordered_set>

#include "tracer/tracer.hpp"

namespace sprof {

// A thread has one tracer at most. When a target such as strace or gdb is about to trace a process
// of ours, or a process asks to be traced, we give way first.
//
// That has to be seen before the call takes effect. So in programs that can call ptrace, system
// calls are watched for a while after the start and after each fork, which is when they do.
class OtherTracers : public TraceObserver {
 public:
  OtherTracers(Tracer& tracer, std::function<bool(pid_t)> can_call_ptrace)
      : tracer_(tracer), can_call_ptrace_(std::move(can_call_ptrace)) {}

  void on_attach(Process& process) override;
  void on_exec(Thread& thread, pid_t former_tid) override;
  void on_fork(Thread& child, Process& parent) override;
  void on_process_end(Process& process) override { possible_tracers_.erase(process.pid); }
  void on_system_call(Thread& thread, const Registers& registers) override;

 private:
  Process* process_known_to(const Thread& caller, pid_t id);  // By an id of its own namespace.

  Tracer& tracer_;
  std::function<bool(pid_t)> can_call_ptrace_;
  std::unordered_set<pid_t> possible_tracers_;
};

}  // namespace sprof
