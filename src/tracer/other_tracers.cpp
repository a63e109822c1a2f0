#include "tracer/other_tracers.hpp"

#include <sys/ptrace.h>
#include <unistd.h>

#include "arch/x86/syscalls.hpp"

namespace sprof {
namespace {

// Each watched call costs two stops, so these come to about 0.2 s and 20 ms.
constexpr unsigned kCallsAfterExec = 10'000;
constexpr unsigned kCallsAfterFork = 1'000;

}  // namespace

void OtherTracers::on_attach(Process& process) {
  if (can_call_ptrace_(process.threads.front()->tid)) possible_tracers_.insert(process.pid);
}

void OtherTracers::on_exec(Thread& thread, pid_t /*former_tid*/) {
  const Process& process = *thread.process;
  possible_tracers_.erase(process.pid);
  if (process.tracing != Tracing::Whole || !can_call_ptrace_(thread.tid)) return;
  possible_tracers_.insert(process.pid);
  tracer_.watch_system_calls(thread, kCallsAfterExec);
}

void OtherTracers::on_fork(Thread& child, Process& parent) {
  if (!possible_tracers_.contains(parent.pid)) return;
  possible_tracers_.insert(child.tid);
  tracer_.watch_system_calls(child, kCallsAfterFork);
  for (Thread* thread : parent.threads) {
    if (thread->stop == StopKind::Spawn) tracer_.watch_system_calls(*thread, kCallsAfterFork);
  }
}

Process* OtherTracers::process_known_to(const Thread& caller, pid_t id) {
  const std::string callers = pid_namespace_of(caller.tid);
  if (callers.empty() || callers == pid_namespace_of(getpid())) {
    const Thread* thread = tracer_.find_thread(id);
    return thread != nullptr ? thread->process : nullptr;
  }
  for (Process* process : tracer_.processes()) {
    if (status_of(process->pid).pid_in_namespace == id &&
        pid_namespace_of(process->pid) == callers) {
      return process;
    }
  }
  return nullptr;
}

void OtherTracers::on_system_call(Thread& thread, const Registers& registers) {
  if (syscall_name(registers.abi(), registers.call_number()) != "ptrace") return;
  const uint64_t request = registers.call_argument(0);
  if (request == PTRACE_TRACEME) {
    tracer_.withdraw(*thread.process, "it asked its parent to trace it", &thread);
  } else if (request == PTRACE_ATTACH || request == PTRACE_SEIZE) {
    Process* wanted = process_known_to(thread, static_cast<pid_t>(registers.call_argument(1)));
    if (wanted == nullptr || wanted == thread.process) return;
    tracer_.withdraw(*wanted, "another process of the recording wanted to", &thread);
  }
}

}  // namespace sprof
