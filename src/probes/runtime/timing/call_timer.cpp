#include "probes/runtime/timing/call_timer.hpp"

#include "arch/x86/stub_registers.hpp"

namespace sprof {

void CallTimer::calibrate(Thread& thread) {
  const Abi abi = thread.process->abi;
  if (context_.catalog.costs.contains(abi)) return;
  if (const auto costs = calibrate_probes(context_.tracer, thread, context_.calibration_runs)) {
    context_.catalog.costs[abi] = *costs;
  }
  context_.sigtrap.after_our_step(thread);
}

Result<LogPool> CallTimer::map_pool(TargetMapper& mapper, Abi abi) const {
  LogPool pool;
  const auto chunk = mapper.map_shared(pool.next_chunk_size());
  if (!chunk) return chunk.failure();
  if (!context_.catalog.costs.contains(abi)) {
    return Failure(
        "a trial of the probes failed in it: it cannot read the time-stamp counter, or was not "
        "dumpable for a moment");
  }
  pool.add(*chunk);
  return pool;
}

void CallTimer::start(LogPool pool, Abi abi) {
  const auto is_inside = [this](ProbeId id, RuntimeAddress address) {
    const CountedFunction* function = context_.catalog.function(id);
    return function != nullptr && code_.is_inside(*function, address);
  };
  logs_ = std::make_unique<EventLogs>(
      memory_.target(), memory_.control(), std::move(pool), context_.catalog.costs.at(abi),
      is_inside, [this] { return context_.catalog.functions.size(); }, *context_.call_observer);
}

void CallTimer::inherit(const CallTimer& parent, Abi abi) {
  if (!parent.logs_) return;
  memory_.write_control(offsetof(StubControl, threads), StubControl().threads);
  start(parent.logs_->pool(), abi);
}

void CallTimer::on_thread_start(Thread& thread) {
  const bool is_new = logs_ && thread.is_in_callback;
  if (const auto registers = is_new ? thread.registers() : std::nullopt) {
    logs_->start_thread(thread_pointer_of(*registers));
  }
}

void CallTimer::on_thread_end(const Thread& thread) {
  if (logs_) logs_->end_thread(thread.tid, thread.tid != thread.process->pid);
}

void CallTimer::renew_log(Thread& thread, Registers& registers, bool may_freeze) {
  const uint64_t thread_pointer = stub_arguments(registers).second;
  if (may_freeze) {
    memory_.grow(
        thread, [&] { return logs_->wants_memory(thread_pointer); },
        [&](TargetMapper& mapper) {
          const auto chunk = mapper.map_shared(logs_->pool().next_chunk_size());
          if (chunk) logs_->pool().add(*chunk);
          return bool(chunk);
        });
  }
  if (thread.state != RunState::Stopped) return;  // Its id may be another program's by now.
  const RuntimeRange log = logs_->renew({thread.process->pid, thread.tid}, thread_pointer,
                                        cycle_counter_reading(registers));
  if (log.size() == 0 && context_.catalog.is_recording) ++context_.catalog.lost_events;
  set_stub_result(registers, log);
  thread.set_registers(registers);
  context_.replay_soon();
}

void CallTimer::note_breakpoint(pid_t tid, bool is_followed_by_event) {
  if (logs_) logs_->note_breakpoint(tid, is_followed_by_event);
}

std::optional<EventLogs::Mark> CallTimer::mark(pid_t tid) const {
  return logs_ ? logs_->mark(tid) : std::nullopt;
}

void CallTimer::exclude_time_since(pid_t tid, const std::optional<EventLogs::Mark>& mark) {
  if (mark) logs_->exclude_time_since(tid, *mark);
}

void CallTimer::replay() {
  if (logs_) logs_->replay_all();
}

void CallTimer::collect() {
  ProbeCatalog& catalog = context_.catalog;
  if (!logs_) return;
  const ShadowStacks::Tally tally = logs_->take(catalog.is_recording);
  if (!catalog.is_recording) return;
  catalog.backward_steps += tally.backward_steps;
  for (ProbeId id = 1; id < tally.functions.size(); ++id) {
    catalog.function(id)->times += tally.functions[id];
  }
  for (const auto& [arc, cycles] : tally.arc_cycles) {
    if (catalog.function(arc.second) == nullptr) continue;  // From a slot that was never written.
    catalog.arcs[code_.arc_from(RuntimeAddress(arc.first), arc.second)].cycles += cycles;
  }
}

void CallTimer::finish() {
  if (logs_) logs_->finish();
}

}  // namespace sprof
