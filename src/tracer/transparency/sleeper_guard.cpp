#include "tracer/transparency/sleeper_guard.hpp"

#include "tracer/access.hpp"
#include "tracer/transparency/blocking_call.hpp"

namespace sprof {
namespace {

constexpr unsigned kCallsToWatch = 500;

// Frequent signals mostly have a handler, and seldom lose it. Asking /proc would double their cost.
constexpr std::chrono::milliseconds kHandlerIsTrustedFor(10);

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

bool SleeperGuard::is_harmless(const Thread& thread, int signal) {
  HandledSignals& handled = handled_[thread.process->pid];
  if (now() > handled.good_until) handled = {.good_until = now() + kHandlerIsTrustedFor};
  if ((handled.mask & signal_bit(signal)) != 0) return true;
  const Access access = Access::of(thread);
  if (access.handles(signal)) handled.mask |= signal_bit(signal);
  return access.handles(signal) || access.filters_allow("restart_syscall");
}

void SleeperGuard::on_signal(const Thread& thread, int signal) {
  if (is_harmless(thread, signal)) return;
  thread.process->sleeper_risk = SleeperRisk::IgnoredSignals;
  if (thread.process->threads.size() == 1) return;
  for (Thread* each : thread.process->threads) {
    if (each != &thread && !calls_.needs_system_call_stops(*each)) each->interrupt();
    calls_.watch(*each, kCallsToWatch);
  }
}

bool SleeperGuard::before_resuming(const Thread& thread) {
  const Process& process = *thread.process;
  if (process.sleeper_risk == SleeperRisk::IgnoredSignals || process.threads.size() == 1)
    return false;
  uint64_t seen = 0;  // Real-time signals may be queued by the thousand.
  for (const siginfo_t& queued : thread.queued_signals(true)) {
    const uint64_t bit = signal_bit(queued.si_signo);
    if ((std::exchange(seen, seen | bit) & bit) == 0) on_signal(thread, queued.si_signo);
  }
  return seen == 0;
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
