#include "sampling/sleep_sampler.hpp"

#include <fmt/core.h>

#include "arch/x86/syscalls.hpp"
#include "sampling/stop_sampler.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr size_t kFirstStackCopy = 16 << 10;
constexpr nanoseconds kLatePoll = 5ms;                // Ticks are never planned further apart.
constexpr nanoseconds kHiddenSleepWorthANote = 10ms;  // /proc also closes during exec and exit.

}  // namespace

SleepSampler::SleepSampler(const ClockContext& context, bool may_restart_timeouts)
    : context_(context), may_restart_timeouts_(may_restart_timeouts) {
  context.tracer.add_observer(*this, ObserverRank::Waits);
  context.activity.add_listener(*this, ObserverRank::Waits);
  context.activity.set_sampling_period(context.period);
}

void SleepSampler::resume() {
  is_paused_ = false;
  sleepers_.clear();
  context_.activity.poll_all();
}

void SleepSampler::pause() {
  flush();
  is_paused_ = true;
  context_.sink.on_paused();
}

void SleepSampler::flush() {
  if (is_paused_) return;
  context_.activity.poll_all();
  for (auto& [tid, sleeper] : sleepers_) sleeper.queue.report_open_wait();
}

void SleepSampler::forget_waits() {
  for (auto& [tid, sleeper] : sleepers_) {
    sleeper.wait.reset();
    sleeper.queue.forget_place();
  }
  flush();
}

SleepSampler::Sleeper& SleepSampler::sleeper_of(WatchedThread& seen, const SchedulerTimes& times,
                                                bool is_runnable) {
  if (const auto found = sleepers_.find(seen.tid); found != sleepers_.end()) return found->second;
  const RunQueueWatch queue(context_.sink, seen, times, is_runnable);
  return sleepers_.emplace(seen.tid, Sleeper{now(), times, queue}).first->second;
}

// The wait that a poll finds gets the time until the next poll, as a sample would, but the waits
// of a thread never get more than it has slept. Sleep that no poll finds stays unsampled.
void SleepSampler::account(const WatchedThread& seen, Sleeper& sleeper, const SchedulerTimes& times,
                           nanoseconds longest_wait) {
  const Instant time = now();
  const nanoseconds elapsed = time - std::exchange(sleeper.accounted, time);
  const nanoseconds running = times.running - std::exchange(sleeper.times, times).running;
  context_.sink.on_elapsed({seen.pid, seen.tid}, elapsed, running);
  sleeper.unclaimed_sleep += elapsed - running - sleeper.queue.take_reported();
  if (!sleeper.wait) return;
  const nanoseconds waited =
      std::clamp(sleeper.unclaimed_sleep, 0ns, std::min(elapsed, longest_wait));
  sleeper.unclaimed_sleep -= waited;
  if (seen.sleep.view == SleepView::Hidden) sleeper.hidden_sleep += waited;
  context_.sink.on_waited(*sleeper.wait, sleeper.part(TimeSpan::starting_at(
                                             time - elapsed - sleeper.found_after, waited)));
}

// For a thread that has just been found asleep or stopped, and so has exact times. If it has not
// slept elsewhere since its last halt, then the time that is missing was spent in this one.
nanoseconds SleepSampler::claim_halt_so_far(const WatchedThread& seen, Sleeper& sleeper,
                                            nanoseconds at_least) {
  if (seen.files.has_coarse_times()) return {};
  const uint64_t sleeps = sleeper.queue.sleeps();
  const bool is_only_one = sleeps <= std::exchange(sleeper.sleeps_at_last_halt, sleeps) + 1;
  nanoseconds missing = std::min(sleeper.unclaimed_sleep - sleeper.unclaimed_at_last_halt,
                                 sleeper.accounted - sleeper.last_runnable);
  if (!is_only_one) missing = {};
  sleeper.found_after = missing < at_least ? std::max(missing, 0ns) : 0ns;
  if (missing < at_least) missing = {};
  sleeper.unclaimed_sleep -= missing;
  sleeper.unclaimed_at_last_halt = sleeper.unclaimed_sleep;
  return missing;
}

// Reading a new program's binaries can hold up the first poll. Traced threads start at a resume.
void SleepSampler::after_adding(WatchedThread& seen) {
  lock_holders_.add_thread(seen.tid);
  if (!is_recording() || context_.tracer.find_thread(seen.tid) != nullptr) return;
  if (const auto times = seen.read_times()) sleeper_of(seen, *times, !seen.read_sleep());
}

void SleepSampler::on_poll(WatchedThread& seen) {
  const Thread* traced = context_.tracer.find_thread(seen.tid);
  if (!is_recording() || (traced != nullptr && !traced->process->is_measured())) return;
  if (seen.sleep.view == SleepView::Ended) {
    sleepers_.erase(seen.tid);
    return;
  }
  // The times of a sleeper that has been woken do not move until it gets a CPU.
  const bool is_runnable = seen.is_running || (!seen.has_run && !seen.read_sleep());
  Sleeper& sleeper = sleeper_of(seen, seen.times, is_runnable);
  const uint64_t sleeps_before = sleeper.queue.sleeps();
  sleeper.queue.on_poll(seen, seen.times, is_runnable);
  // A late poll cannot tell how the time was split between two places.
  const bool has_slept_elsewhere =
      sleeper.queue.sleeps() != sleeps_before &&
      (seen.sleep.pc != sleeper.sleep.pc || seen.sleep.sp != sleeper.sleep.sp);
  account(seen, sleeper, seen.times, has_slept_elsewhere ? kLatePoll : nanoseconds::max());
  if (is_runnable || sleeper.wait) sleeper.last_runnable = sleeper.accounted;
  explain_gaps(seen, sleeper);
  if (seen.has_run || is_runnable) sleeper.wait.reset();
  if (sleeper.wait && sleeper.lock) update_lock_holder(seen, *sleeper.lock);
  if (is_runnable || sleeper.wait) return;
  sleeper.lock.reset();
  capture(seen, sleeper);
  if (!sleeper.wait) return;
  sleeper.sleep = seen.sleep;
  sleeper.queue.set_place(*sleeper.wait);
  // The start of a wait is made up for at its end, unless this poll came late.
  const nanoseconds so_far = claim_halt_so_far(seen, sleeper, kLatePoll);
  context_.sink.on_waited(*sleeper.wait,
                          sleeper.part(TimeSpan::ending_at(sleeper.accounted, so_far)));
}

void SleepSampler::before_resuming(WatchedThread& seen, nanoseconds held) {
  const Thread* thread = context_.tracer.find_thread(seen.tid);
  if (!is_recording() || thread == nullptr || !thread->process->is_measured()) return;
  const auto times = seen.read_times();
  if (!times || thread->stop == StopKind::JobControl) return;
  Sleeper& sleeper = sleeper_of(seen, *times, /*is_runnable=*/false);
  const bool is_interrupt = thread->stop == StopKind::Paused;
  sleeper.queue.on_stop(seen, *times, is_interrupt, [&] { return unwind_stopped(*thread); });
  held = std::clamp(held, 0ns, now() - sleeper.accounted);
  sleeper.unclaimed_sleep -= held;
  account(seen, sleeper, *times);
  // On a busy machine, most of a stop passes before we get to it.
  held += claim_halt_so_far(seen, sleeper, 0ns);
  sleeper.last_runnable = sleeper.accounted;

  const bool was_asleep = std::exchange(sleeper.wait, std::nullopt).has_value();
  const bool was_for_sample =
      is_interrupt || (thread->stop == StopKind::Signal && thread->signal_to_deliver == 0 &&
                       thread->signal_info().value_or(siginfo_t{}).si_signo != SIGTRAP);
  const TaskId task{seen.pid, seen.tid};
  const TimeSpan span = TimeSpan::ending_at(sleeper.accounted, held);
  if (was_for_sample && !was_asleep && !sleeper.queue.place()) {
    context_.sink.on_delay_in_run(task, Delay::StoppedBySprof, span);
  } else {
    context_.sink.on_delay(task, Delay::StoppedBySprof, sleeper.queue.place(), span);
  }
}

void SleepSampler::before_forgetting(WatchedThread& seen) {
  if (const auto found = sleepers_.find(seen.tid); is_recording() && found != sleepers_.end()) {
    Sleeper& sleeper = found->second;
    const SchedulerTimes times = seen.read_times().value_or(sleeper.times);
    sleeper.queue.on_poll(seen, times, /*is_runnable=*/false);
    sleeper.queue.report_open_wait();
    account(seen, sleeper, times);
  }
  sleepers_.erase(seen.tid);
  explained_processes_.erase(seen.tid);
  lock_holders_.forget_thread(seen.tid);
}

// The collector is about to forget it, and with it the time since the last poll.
void SleepSampler::on_thread_end(Thread& thread) {
  if (thread.process->is_traced_whole()) before_forgetting(*context_.activity.find(thread.tid));
}

void SleepSampler::explain_gaps(const WatchedThread& seen, Sleeper& sleeper) {
  if (seen.files.has_coarse_times() && !std::exchange(has_explained_coarse_times_, true)) {
    if (const auto obstacle = check_thread_visibility(seen.tid).times_obstacle) {
      context_.notes.add(
          fmt::format("waiting for a CPU is counted as unsampled: {}", obstacle->reason()));
    }
  }
  if (sleeper.hidden_sleep < kHiddenSleepWorthANote || explained_processes_.contains(seen.pid)) {
    return;
  }
  sleeper.hidden_sleep = {};
  if (const auto obstacle = check_thread_visibility(seen.tid).waits_obstacle) {
    explained_processes_.insert(seen.pid);
    context_.notes.add(fmt::format("the waits of {} have no stacks: {}", status_of(seen.tid).name,
                                   obstacle->reason()));
  }
}

void SleepSampler::capture(WatchedThread& seen, Sleeper& sleeper) {
  if (seen.sleep.view == SleepView::Unknown) return;
  const Thread* traced = context_.tracer.find_thread(seen.tid);
  if (traced != nullptr && traced->state != RunState::Listening &&
      seen.files.is_in_tracing_stop()) {
    return;  // The stop is ours.
  }
  const auto abi = traced != nullptr ? traced->process->abi : read_abi(seen.tid);
  if (seen.sleep.view == SleepView::Hidden || !abi) {
    // A stop would show the stack, but could disturb a call that we cannot see.
    sleeper.wait = context_.sink.on_hidden_sleep({seen.pid, seen.tid});
  } else if (traced != nullptr) {
    unwind_sleeper(seen, sleeper, *abi, traced->memory());
  } else {
    unwind_sleeper(seen, sleeper, *abi, TargetMemory(seen.tid));
  }
}

void SleepSampler::unwind_sleeper(WatchedThread& seen, Sleeper& sleeper, Abi abi,
                                  const TargetMemory& memory) {
  RawSample sample{.task = {seen.pid, seen.tid},
                   .time = sleeper.accounted,
                   .snapshot = {.registers = {.abi = abi}},
                   .is_live = true};
  DwarfRegisters& registers = sample.snapshot.registers;
  const auto& stopped = sleeper.at_last_stop;
  const bool is_where_it_stopped =
      stopped && stopped->pc() == seen.sleep.pc && stopped->sp() == seen.sleep.sp;
  if (is_where_it_stopped) registers = stopped->dwarf();
  registers.set(DwarfRegisters::pc_number(abi), seen.sleep.pc.value);
  registers.set(DwarfRegisters::sp_number(abi), seen.sleep.sp.value);
  DecodedCall call = decode_call(abi, seen.sleep, memory);
  if (call.name == "restart_syscall" && seen.restarted_call >= 0) {
    call.name = syscall_name(abi, seen.restarted_call);
  }

  const auto futex = possible_lock_wait(call);
  sample.may_wait_for_lock = futex.has_value();

  // What is read after the thread has woken may be another stack. Then only the leaf is sure.
  const auto has_woken = [&] {
    return seen.files.has_coarse_times() ? seen.read_sleep() != seen.sleep
                                         : seen.read_times() != seen.times;
  };
  stack_.resize(kFirstStackCopy);
  stack_.resize(memory.read_some(seen.sleep.sp, stack_));
  rest_of_stack_.clear();
  if (!has_woken()) {
    sample.snapshot.stack = stack_;
    read_stack_on_demand(sample.snapshot, memory, rest_of_stack_);
    sample.memory = &memory;
    if (call.name == "futex") sample.futex = RuntimeAddress(call.arguments[0]);
  }
  const auto [wait, outcome] = context_.sink.on_sleep(sample, call.name);
  const bool has_read_more = !rest_of_stack_.empty() || sample.has_read_heap;
  if ((has_read_more || outcome.lacked_registers) && has_woken()) return;
  sleeper.wait = wait;
  if (futex && outcome.lock_function) {
    sleeper.lock = LockWait{*outcome.lock_function, *futex, abi};
    lock_holders_.update(*sleeper.lock, sample.task, memory);
  }
  if (outcome.lacked_registers && !is_where_it_stopped) request_stop(seen, sleeper, call);
}

void SleepSampler::update_lock_holder(const WatchedThread& seen, LockWait& lock) {
  if (const Thread* traced = context_.tracer.find_thread(seen.tid)) {
    lock_holders_.update(lock, {seen.pid, seen.tid}, traced->memory());
  } else {
    lock_holders_.update(lock, {seen.pid, seen.tid}, TargetMemory(seen.tid));
  }
}

void SleepSampler::request_stop(const WatchedThread& seen, Sleeper& sleeper,
                                const DecodedCall& call) {
  if (context_.tracer.is_detaching() || sleeper.is_stop_requested) return;
  sleeper.was_seized_for_stop = context_.tracer.find_thread(seen.tid) == nullptr;
  const Result<> traced =
      !may_restart_timeouts_ && stop_would_disturb(call)
          ? Failure("a stop could restart its timeout; --clock ptrace allows that")
          : context_.tracer.trace_thread(seen.pid, seen.tid);
  if (!traced) {
    if (!traced.failure().is_process_ended()) {
      context_.notes.add(fmt::format("a sleeper's stack is cut: {}", traced.reason()));
    }
    return;
  }
  Thread& thread = *context_.tracer.find_thread(seen.tid);
  thread.interrupt();
  sleeper.is_stop_requested = thread.interrupt_pending;
  if (sleeper.is_stop_requested) return;
  context_.notes.add("a sleeper's stack is cut, since it could not be stopped safely");
  if (sleeper.was_seized_for_stop) Tracer::release_if_alone(thread);
}

std::optional<WaitId> SleepSampler::unwind_stopped(const Thread& thread) {
  const auto registers = thread.registers();
  // The C library leaves the instructions after a clone without unwind data.
  if (!registers || syscall_name(registers->abi(), registers->call_number()).starts_with("clone")) {
    return std::nullopt;
  }
  RawSample sample{.task = {thread.process->pid, thread.tid},
                   .time = now(),
                   .snapshot = {.registers = registers->dwarf()},
                   .is_live = true,
                   .memory = &thread.memory()};
  read_stack_on_demand(sample.snapshot, thread.memory(), rest_of_stack_);
  return context_.sink.on_sleep(sample, "").first;
}

void SleepSampler::on_interrupted(Thread& thread) {
  const auto found = sleepers_.find(thread.tid);
  if (found == sleepers_.end() || !std::exchange(found->second.is_stop_requested, false)) return;
  found->second.at_last_stop = thread.registers();
  found->second.wait.reset();
  if (found->second.was_seized_for_stop) Tracer::release_if_alone(thread);
}

}  // namespace sprof
