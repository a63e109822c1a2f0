#include "sampling/itimer_clock.hpp"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "sampling/prof_timer.hpp"
#include "tracer/inject/remote_calls.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

constexpr uint64_t kProfBit = signal_bit(SIGPROF);
constexpr const char* kUsesSignal = "it uses SIGPROF itself";
constexpr const char* kUsesTimer = "it uses ITIMER_PROF itself";
constexpr const char* kBlocksSignal = "it blocks SIGPROF";

// CPU time of one thread without a signal, beyond the period, that makes us suspect, then give up.
constexpr nanoseconds kSilenceToCheck = 20ms;
constexpr nanoseconds kSilenceToGiveUp = 200ms;

// sigwait and signalfd would hand our signal to the program, with no stop for us to see.
bool waits_for_signal(const DecodedCall& call, const TargetMemory& memory) {
  const bool is_descriptor = call.name.starts_with("signalfd");
  if (!is_descriptor && !call.name.starts_with("rt_sigtimedwait")) return false;
  const RuntimeAddress set(call.arguments[is_descriptor ? 1 : 0]);
  return (memory.read_word(set, 4).value_or(0) & kProfBit) != 0;
}

bool installs_filter(const DecodedCall& call) {
  const auto operation = static_cast<unsigned>(call.arguments[0]);
  return (call.name == "prctl" && operation == PR_SET_SECCOMP) ||
         (call.name == "seccomp" && operation <= SECCOMP_SET_MODE_FILTER);
}

bool ignores_signal(pid_t tid) {
  const auto status = read_status(tid);
  return !status || (status->ignored_signals & kProfBit) != 0;
}

bool blocks_signal(pid_t tid) {
  return (status_of(tid).blocked_signals & kProfBit) != 0;
}

// A main thread that blocks the signal is likely to collect it. The C library, though, blocks
// everything for a moment around clone.
bool keeps_signal_blocked(pid_t tid) {
  for (int looks = 0; looks < 3; ++looks, std::this_thread::sleep_for(1ms)) {
    if (!blocks_signal(tid)) return false;
  }
  return true;
}

[[noreturn]] void refuse(pid_t pid, const std::string& reason) {
  throw Error("cannot use the itimer clock on process {}: {}; use --clock perf or --clock ptrace",
              pid, reason);
}

}  // namespace

ItimerClock::ItimerClock(const ClockContext& context, int undo_log)
    : context_(context),
      tasks_(context),
      sampler_(context, [this](const Thread& thread) { return !is_armed(thread.process->pid); }),
      // No program is likely to choose this interval, so it tells our timer from the target's.
      interval_(std::chrono::duration_cast<microseconds>(context.period) / 10 * 10 + 7us),
      undo_log_(undo_log) {
  context.tracer.add_observer(*this, ObserverRank::ClockSignals);
  context.activity.add_listener(*this, ObserverRank::ClockSignals);
  sampler_.start_observing();
}

Result<> ItimerClock::can_sample(pid_t pid) {
  for (const pid_t tid : list_threads(pid)) {
    const auto status = read_status(tid);
    if (!status || status->is_dead()) continue;
    if ((status->caught_signals & kProfBit) != 0) return Failure(kUsesSignal);
    const Sleep sleep = WatchedThread(pid, tid).read_sleep().value_or(Sleep{});
    const TargetMemory memory(tid);
    const Abi abi = read_abi(tid).value_or(Abi::X86_64);
    if (waits_for_signal(decode_call(abi, sleep, memory), memory)) {
      return Failure(kUsesSignal);
    }
  }
  return {};
}

void ItimerClock::check_program(const std::string& path, bool profiles_itself) const {
  if (!profiles_itself) return;
  throw Error(
      "cannot use the itimer clock on {}: it was built with -pg, and uses ITIMER_PROF itself; "
      "use --clock perf or --clock ptrace",
      path);
}

void ItimerClock::check_process(pid_t pid) const {
  if (const auto allowed = can_sample(pid); !allowed) refuse(pid, allowed.reason());
}

bool ItimerClock::is_armed(pid_t pid) const {
  const auto timer = timers_.find(pid);
  return timer != timers_.end() && timer->second.is_armed;
}

Result<> ItimerClock::arm(Thread& thread) {
  const auto status = read_status(thread.tid);
  if (!status) return Failure("its signal handlers cannot be told");
  if ((status->caught_signals & kProfBit) != 0) return Failure(kUsesSignal);
  RemoteCalls calls(context_.tracer, thread);
  if (!calls.can_call()) return calls.can_call();
  if (auto allowed = calls.access().can_arm_timer(); !allowed) return allowed;
  const auto before = get_prof_timer(calls, thread);
  if (before && before->is_running) return Failure(kUsesTimer);
  Timer& timer = timers_[thread.process->pid];
  const bool was_ignored = (status->ignored_signals & kProfBit) != 0;
  ProfTimerChange change{interval_, thread.process->pid, !was_ignored || timer.we_ignore_signal};
  if (undo_log_ >= 0 && write(undo_log_, &change, sizeof change) != sizeof change) {
    return Failure("the change to it could not be logged");
  }
  if (before && !was_ignored) timer.we_ignore_signal = set_sigprof_ignored(calls, true);
  timer.is_armed =
      before && (was_ignored || timer.we_ignore_signal) && set_prof_timer(calls, interval_);
  if (!timer.is_armed && thread.state == RunState::Stopped)
    return Failure("it may not set the timer");
  return {};
}

// Returns whether the timer was still ours.
bool ItimerClock::disarm(Thread& thread) {
  Timer& state = timers_[thread.process->pid];
  const Timer before = std::exchange(state, {.we_once_ignored_signal = state.we_ignore_signal});
  RemoteCalls calls(context_.tracer, thread);
  if (!calls.can_call()) {
    context_.notes.add(thread.process->pid, kTimerStaysArmed + calls.can_call().reason());
    return true;
  }
  const bool is_ours =
      undo_prof_timer(calls, thread, {interval_, thread.process->pid, before.we_ignore_signal});
  for (const Thread* other : thread.process->threads) {
    const auto event = is_ours && other != &thread ? ChildEvents::peek(other->tid) : std::nullopt;
    if (event && event->is_stop() && event->stop_code() == SIGPROF)
      last_signal_takers_.insert(other->tid);
  }
  return is_ours;
}

bool ItimerClock::withdraw(Thread& thread, std::string_view reason) {
  fall_back(thread.process->pid, reason);
  return disarm(thread);
}

void ItimerClock::fall_back(pid_t pid, std::string_view reason) {
  context_.activity.set_sampling_period(context_.period);
  context_.notes.add(pid, fmt::format("it went on with the ptrace clock, since {}", reason));
}

void ItimerClock::on_attach(Process& process) {
  Result<> armed = can_sample(process.pid);
  if (armed && keeps_signal_blocked(process.pid)) return fall_back(process.pid, kBlocksSignal);
  if (armed) {
    context_.tracer.borrow_thread(process, [&](Thread& thread) {
      if (!is_armed(process.pid)) armed = arm(thread);  // An exec may have come first.
      if (!thread.signal_mask()) armed = {};            // Or one has just killed this thread.
    });
  }
  if (!armed && process.is_named()) refuse(process.pid, armed.reason());
  if (!armed) fall_back(process.pid, armed.reason());
}

// A child inherits the ignored signal but not the timer.
void ItimerClock::on_fork(Thread& child, Process& parent) {
  if (!is_armed(parent.pid)) {
    // The fork may have come just before we disarmed, and its report after.
    const auto timer = timers_.find(parent.pid);
    if (timer != timers_.end() && timer->second.we_once_ignored_signal &&
        ignores_signal(child.tid) && !ignores_signal(parent.pid)) {
      timers_[child.tid].we_ignore_signal = true;
      disarm(child);
    }
    return;
  }
  const bool we_ignore_signal = timers_[parent.pid].we_ignore_signal;
  timers_[child.tid].we_ignore_signal = we_ignore_signal;
  if (!child.process->is_recorded()) return;
  if (const auto armed = arm(child); !armed) withdraw(child, armed.reason());
  context_.tracer.watch_system_calls(child);
}

// Both survive an exec.
void ItimerClock::on_exec(Thread& thread, pid_t /*former_tid*/) {
  const Process& process = *thread.process;
  if (!process.is_recorded()) return;
  if (!is_armed(process.pid)) {
    if (blocks_signal(thread.tid)) return fall_back(process.pid, kBlocksSignal);
    const Result<> armed = arm(thread);
    if (!armed && process.is_launching()) refuse(process.pid, armed.reason());
    if (!armed) fall_back(process.pid, armed.reason());
  }
  // Programs set up their signals as they start; there we can give way before it takes effect.
  context_.tracer.watch_system_calls(thread);
}

void ItimerClock::on_system_call(Thread& thread, const Registers& registers) {
  if (!is_armed(thread.process->pid)) return;
  const DecodedCall call = decode_call(registers, thread.memory());
  const auto subject = static_cast<int>(call.arguments[0]);
  if (call.name.ends_with("etitimer") && subject == ITIMER_PROF) {
    withdraw(thread, kUsesTimer);
  } else if ((call.name.ends_with("sigaction") && subject == SIGPROF && call.arguments[1] != 0) ||
             waits_for_signal(call, thread.memory())) {
    withdraw(thread, kUsesSignal);
  } else if (installs_filter(call) && !Access::can_suspend_filters()) {
    withdraw(thread, "under its seccomp filter the timer could not be taken back");
  }
}

SignalFate ItimerClock::on_signal(Thread& thread, const siginfo_t& info) {
  const auto timer = timers_.find(thread.process->pid);
  if (info.si_signo != SIGPROF || timer == timers_.end()) return SignalFate::Deliver;
  const bool is_from_timer = info.si_code == SI_KERNEL;
  if (!timer->second.is_armed) {
    const bool is_our_last = last_signal_takers_.erase(thread.tid) != 0 && is_from_timer;
    return is_our_last ? SignalFate::Suppress : SignalFate::Deliver;
  }
  if (!is_from_timer || !ignores_signal(thread.tid)) {
    const bool was_our_timer = withdraw(thread, kUsesSignal);
    return was_our_timer && is_from_timer ? SignalFate::Suppress : SignalFate::Deliver;
  }
  sampler_.sample_in_this_stop(thread);
  return SignalFate::Suppress;
}

void ItimerClock::on_poll(WatchedThread& seen) {
  if (!seen.is_running || !is_armed(seen.pid)) return;
  const nanoseconds silence = sampler_.unsampled_time(seen) - 4 * context_.period;
  Instant& last_checked = timers_[seen.pid].last_checked;
  if (silence < kSilenceToCheck || now() - last_checked < kSilenceToCheck) return;
  last_checked = now();
  if (blocks_signal(seen.tid)) {
    to_withdraw_.emplace_back(seen.tid, kBlocksSignal);
  } else if (silence > kSilenceToGiveUp) {
    to_withdraw_.emplace_back(seen.tid, "the timer's signal no longer reaches it");
  }
}

void ItimerClock::after_tick() {
  for (const auto& entry : std::exchange(to_withdraw_, {})) {
    const Thread* silent = context_.tracer.find_thread(entry.first);
    if (silent == nullptr) continue;
    context_.tracer.borrow_thread(*silent->process, [&](Thread& thread) {
      if (is_armed(thread.process->pid)) withdraw(thread, entry.second);
    });
  }
}

void ItimerClock::before_release(Process& process) {
  const auto timer = timers_.find(process.pid);
  if (timer == timers_.end() || (!timer->second.is_armed && !timer->second.we_ignore_signal)) {
    return;
  }
  context_.tracer.borrow_thread(process, [&](Thread& thread) { disarm(thread); });
}

}  // namespace sprof
