// Tracer: keeping sleepers from calling restart_syscall under a filter that might kill them for it.
//
// An ignored signal wakes a traced sleeper. If another thread takes that signal as it leaves a
// stop, or we have just gone, the sleeper resumes through restart_syscall without stopping, unless
// its calls are being watched. But the stop that starts a watch can stretch a wait that began
// before attach, so long sleepers are left alone until such signals are known to come.
#include "tracer/tracer.hpp"
#include "tracer/transparency/blocking_call.hpp"

namespace sprof {
namespace {

constexpr unsigned kCallsToWatch = 500;

}  // namespace

void Tracer::guard_short_sleepers(Process& process) {
  // With privilege, the filter will be read at the first stop that matters.
  if (!process.had_unknown_filter || process.threads.size() == 1 || Access::can_suspend_filters()) {
    return;
  }
  for (Thread* thread : process.threads) {
    activity_.look_at(thread->tid);
    const WatchedThread& seen = *activity_.find(thread->tid);
    const DecodedCall call =
        decode_call(process.abi, seen.sleep.call_number, seen.sleep.arguments, thread->memory());
    if (!seen.is_running && (stop_would_disturb(call) || is_long_sleep(call, *thread))) continue;
    guard_.watch(*thread, kCallsToWatch);
    interrupt(*thread);
  }
}

void Tracer::guard_sleepers(const Thread& thread, int signal) {
  const Access access = Access::of(thread);
  if (access.handles(signal) || access.filters_allow("restart_syscall")) return;
  thread.process->has_endangered_sleepers = true;
  if (thread.process->threads.size() == 1) return;
  for (Thread* each : thread.process->threads) {
    if (each != &thread && !guard_.needs_system_call_stops(*each)) interrupt(*each);
    guard_.watch(*each, kCallsToWatch);
  }
}

void Tracer::guard_sleepers_before_resuming(const Thread& thread) {
  if (thread.process->has_endangered_sleepers || thread.process->threads.size() == 1) return;
  const std::vector<siginfo_t> queued = thread.queued_signals(true);
  if (!queued.empty()) guard_sleepers(thread, queued.front().si_signo);
}

// After a brief recording, there is no telling that such signals do not come.
void Tracer::guard_sleepers_until_detach() {
  if (now() - began_ > std::chrono::milliseconds(250)) return;
  for (Process* process : processes()) {
    if (!process->had_unknown_filter) continue;
    process->has_endangered_sleepers = true;
    for (const Thread* thread : process->threads) {
      if (guard_.needs_system_call_stops(*thread)) guard_.watch(*thread, kCallsToWatch);
    }
  }
}

// The threads wait in a stop, with their calls handed over, and our exit resumes them.
void Tracer::park_endangered_sleepers() {
  for (Process* process : processes()) {
    if (!process->has_endangered_sleepers) continue;
    const Freeze freeze(*this, *process);
    ++process->space->freezes;
    for (Thread* thread : freeze.threads()) guard_.hand_over_for_good(*thread);
  }
}

}  // namespace sprof
