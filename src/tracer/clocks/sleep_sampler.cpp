#include "tracer/clocks/sleep_sampler.hpp"

#include <fmt/core.h>

#include "arch/x86/syscalls.hpp"
#include "tracer/clocks/stop_sampler.hpp"

namespace sprof {

SleepSampler::SleepSampler(const ClockContext& context, bool may_restart_timeouts)
    : context_(context), may_restart_timeouts_(may_restart_timeouts) {
  context.tracer.add_observer(*this);
  context.activity.add_listener(*this);
  context.activity.set_sampling_period(context.period);
}

void SleepSampler::resume() {
  is_paused_ = false;
  sleepers_.clear();
  context_.activity.look_at_all();
}

void SleepSampler::pause() {
  flush();
  is_paused_ = true;
}

void SleepSampler::flush() {
  if (!is_paused_) context_.activity.look_at_all();
}

void SleepSampler::forget_waits() {
  for (auto& [tid, sleeper] : sleepers_) sleeper.wait.reset();
  flush();
}

SleepSampler::Sleeper& SleepSampler::account(const WatchedThread& seen) {
  const Instant time = now();
  Sleeper& sleeper = sleepers_.try_emplace(seen.tid, Sleeper{time, seen.times}).first->second;
  const nanoseconds elapsed = time - std::exchange(sleeper.accounted, time);
  const SchedulerTimes before = std::exchange(sleeper.times, seen.times);
  context_.sink.on_elapsed({seen.pid, seen.tid}, elapsed,
                           seen.times.running - before.running + seen.times.queued - before.queued);
  if (sleeper.wait) context_.sink.on_waited(*sleeper.wait, elapsed);
  return sleeper;
}

void SleepSampler::on_look(WatchedThread& seen) {
  const Thread* traced = context_.tracer.find_thread(seen.tid);
  if (is_paused_ || (traced != nullptr && !traced->process->is_measured())) return;
  const bool has_ended = !seen.is_running && seen.sleep.pc == RuntimeAddress();
  if (has_ended) {
    sleepers_.erase(seen.tid);
    return;
  }
  Sleeper& sleeper = account(seen);
  if (seen.has_run) sleeper.wait.reset();
  if (!seen.is_running && !sleeper.wait) capture(seen, sleeper);
}

void SleepSampler::before_forgetting(WatchedThread& seen) {
  if (!is_paused_ && sleepers_.contains(seen.tid)) account(seen);
  sleepers_.erase(seen.tid);
}

void SleepSampler::capture(WatchedThread& seen, Sleeper& sleeper) {
  // Outside a call, a traced thread that is not running is most likely in a stop of ours.
  const Thread* traced = context_.tracer.find_thread(seen.tid);
  if (seen.sleep.call_number < 0 && traced != nullptr && traced->state == RunState::Running) return;

  const Abi abi =
      traced != nullptr ? traced->process->abi : read_abi(seen.tid).value_or(Abi::X86_64);
  RawSample sample{
      .task = {seen.pid, seen.tid}, .snapshot = {.registers = {.abi = abi}}, .is_live = true};
  DwarfRegisters& registers = sample.snapshot.registers;
  const auto& stopped = sleeper.at_last_stop;
  const bool is_where_it_stopped =
      stopped && stopped->pc() == seen.sleep.pc && stopped->sp() == seen.sleep.sp;
  if (is_where_it_stopped) registers = stopped->dwarf();
  registers.set(DwarfRegisters::pc_number(abi), seen.sleep.pc.value);
  registers.set(DwarfRegisters::sp_number(abi), seen.sleep.sp.value);
  const TargetMemory memory(seen.tid);
  read_stack_on_demand(sample.snapshot, memory, stack_);
  DecodedCall call = decode_call(abi, seen.sleep.call_number, seen.sleep.arguments, memory);
  if (call.name == "restart_syscall" && seen.restarted_call >= 0) {
    call.name = syscall_name(abi, seen.restarted_call);
  }

  const auto [wait, outcome] = context_.sink.on_sleep(sample, call.name);
  if (seen.read_times() != seen.times) return;  // It woke while we were reading its stack.
  sleeper.wait = wait;
  if (outcome.lacked_registers && !is_where_it_stopped) request_stop(seen, sleeper, call);
}

void SleepSampler::request_stop(const WatchedThread& seen, Sleeper& sleeper,
                                const DecodedCall& call) {
  if (context_.tracer.is_detaching() || sleeper.is_stop_requested) return;
  sleeper.was_seized_for_stop = context_.tracer.find_thread(seen.tid) == nullptr;
  const auto refusal = !may_restart_timeouts_ && stop_would_disturb(call)
                           ? "a stop could restart its timeout; --clock ptrace allows that"
                           : context_.tracer.seize_thread(seen.pid, seen.tid);
  if (refusal) {
    if (!refusal->empty()) {
      context_.notes.add(fmt::format("a sleeper's stack is cut: {}", *refusal));
    }
    return;
  }
  Thread& thread = *context_.tracer.find_thread(seen.tid);
  sleeper.is_stop_requested = true;
  context_.tracer.interrupt(thread);
}

void SleepSampler::on_interrupted(Thread& thread) {
  const auto found = sleepers_.find(thread.tid);
  if (found == sleepers_.end() || !std::exchange(found->second.is_stop_requested, false)) return;
  found->second.at_last_stop = thread.registers();
  found->second.wait.reset();
  if (found->second.was_seized_for_stop) context_.tracer.release_if_alone(thread);
}

}  // namespace sprof
