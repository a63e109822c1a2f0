#include "tracer/transparency/sleeper_guard.hpp"

#include "tracer/access.hpp"
#include "tracer/transparency/blocking_call.hpp"

namespace sprof {
namespace {

constexpr unsigned kCallsToWatch = 500;

}  // namespace

std::optional<SleeperGuard::LongSleepers> SleeperGuard::find_long_sleepers(const Process& process,
                                                                           pid_t live_thread) {
  // With privilege, the filter will be read at the first stop that matters.
  if (process.sleeper_risk == SleeperRisk::None || Access::can_suspend_filters())
    return std::nullopt;
  const Abi abi = read_abi(live_thread).value_or(Abi::X86_64);
  const TargetMemory memory(live_thread);
  LongSleepers found;
  for (const pid_t tid : list_threads(process.pid)) {
    const DecodedCall call =
        decode_call(abi, ThreadFiles(tid).read_sleep().value_or(Sleep{}), memory);
    if (stop_would_disturb(call) || is_long_sleep(call, abi, memory)) found.insert(tid);
  }
  return found;
}

void SleeperGuard::watch_all_but(const LongSleepers& long_sleepers, Process& process) {
  const bool leader_is_alone =
      process.threads.size() == 1 && process.threads.front()->tid == process.pid;
  for (Thread* thread : process.threads) {
    if (leader_is_alone || long_sleepers.contains(thread->tid)) continue;
    calls_.watch(*thread, kCallsToWatch);
    thread->interrupt();
  }
}

void SleeperGuard::on_signal(const Thread& thread, int signal) {
  const Access access = Access::of(thread);
  if (access.handles(signal) || access.filters_allow("restart_syscall")) return;
  thread.process->sleeper_risk = SleeperRisk::IgnoredSignals;
  if (thread.process->threads.size() == 1) return;
  for (Thread* each : thread.process->threads) {
    if (each != &thread && !calls_.needs_system_call_stops(*each)) each->interrupt();
    calls_.watch(*each, kCallsToWatch);
  }
}

void SleeperGuard::before_resuming(const Thread& thread) {
  if (thread.process->sleeper_risk == SleeperRisk::IgnoredSignals ||
      thread.process->threads.size() == 1)
    return;
  const std::vector<siginfo_t> queued = thread.queued_signals(true);
  if (!queued.empty()) on_signal(thread, queued.front().si_signo);
}

// After a brief recording, there is no telling that such signals do not come.
void SleeperGuard::before_detach() {
  if (now() - began_ > std::chrono::milliseconds(250)) return;
  for (Process* process : tracees_.processes()) {
    if (process->sleeper_risk == SleeperRisk::None) continue;
    process->sleeper_risk = SleeperRisk::IgnoredSignals;
    for (const Thread* thread : process->threads) {
      if (calls_.needs_system_call_stops(*thread)) calls_.watch(*thread, kCallsToWatch);
    }
  }
}

}  // namespace sprof
