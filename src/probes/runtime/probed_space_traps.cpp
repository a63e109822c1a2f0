#include <algorithm>

#include "probes/runtime/probed_space.hpp"

namespace sprof {
namespace {

uint64_t word_in(const Registers& registers, uint64_t value) {
  return registers.abi() == Abi::I386 ? static_cast<uint32_t>(value) : value;
}

}  // namespace

InstalledPatch* ProbedSpace::patch_with_stub(RuntimeAddress pc) {
  const auto found = std::find_if(patches_.begin(), patches_.end(),
                                  [&](const InstalledPatch& each) { return each.is_in_stubs(pc); });
  return found != patches_.end() ? &*found : nullptr;
}

InstalledPatch* ProbedSpace::patch_with_code(RuntimeAddress pc) {
  const auto found =
      std::find_if(patches_.begin(), patches_.end(),
                   [&](const InstalledPatch& each) { return each.code.contains(pc); });
  return found != patches_.end() ? &*found : nullptr;
}

bool ProbedSpace::claim_trap(Thread& thread) {
  auto registers = thread.registers();
  if (!registers) return false;
  // By the int3 itself, which may be the last byte of the stubs.
  if (const InstalledPatch* installed = patch_with_stub(registers->pc() - 1)) {
    const StubTrap* trap = installed->request_at(registers->pc());
    if (trap == nullptr && !rewind_from_temporary_breakpoint(thread, *installed, *registers))
      return false;
    context_.sigtrap.after_our_trap(thread);
    if (trap != nullptr) serve(thread, *registers, *trap, true);
    return true;
  }
  if (!claim_breakpoint(thread, *registers)) return false;
  thread.set_registers(*registers);
  context_.sigtrap.after_our_trap(thread);
  return true;
}

bool ProbedSpace::claim_breakpoint(Thread& thread, Registers& registers) {
  InstalledPatch* installed = patch_with_code(registers.pc() - 1);
  if (installed == nullptr) return false;
  ProbedModule& module = *installed->module;
  const LoadBias bias = installed->placement.bias;
  registers.raw.rip -= 1;
  const ElfAddress address = bias.to_elf(registers.pc());

  if (const MovedInstruction* moved = installed->breakpoint_at(address)) {
    const auto retry = retries_.find(thread.tid);
    const bool is_retry = retry != retries_.end() && retry->second.matches(registers);
    if (logs_) logs_->note_breakpoint(thread.tid, moved->logs_at_once && !is_retry);
    if (is_retry) {
      registers.raw.eflags ^= Retry::kFlag;
      registers.raw.rip = retry->second.copy.value;
      retries_.erase(retry);
    } else {
      registers.raw.rip = installed->stubs.start.value + moved->before;
    }
    return true;
  }
  // It may be gone already, if another thread trapped on it at the same time.
  const BytePatch* one_shot = module.patch.one_shot_at(address);
  if (one_shot == nullptr) return false;
  if (context_.catalog.is_recording) {
    module.one_shots_hit[size_t(one_shot - module.patch.one_shots->data())] = true;
  }
  if (one_shot->original == kInt3) return false;
  if (logs_) logs_->note_breakpoint(thread.tid, false);
  journal_.write(memory(), bias, std::array{BytePatch{address, kInt3, one_shot->original}});
  return true;
}

// Whatever fails, the trap was ours, and the stub must be able to go on.
void ProbedSpace::serve(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze) {
  try {
    answer(thread, registers, trap, may_freeze);
  } catch (const std::exception& error) {
    report_failure(error.what());
    registers.raw.rax = 0;
    if (thread.state == RunState::Stopped) thread.set_registers(registers);
  }
}

void ProbedSpace::answer(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze) {
  ProbeCatalog& catalog = context_.catalog;
  const RuntimeAddress operand(word_in(registers, registers.raw.rdx));
  switch (trap.request) {
    case StubRequest::CountArc: {
      add_calls(operand, trap.function, 1);
      const ArcTable* crowded = arc_tables_.back().get();
      const uint32_t slots = 4 * crowded->slots();
      if (may_freeze && slots <= ArcTable::kMostSlots) {
        grow(
            thread, [&] { return arc_tables_.back().get() == crowded; },
            [&](TargetMapper& mapper) { return add_arc_table(mapper, slots); });
      }
      if (may_freeze && arc_tables_.back().get() == crowded) ++catalog.calls_counted_slowly;
      break;
    }
    case StubRequest::EmptyLog: {
      const uint64_t thread_pointer = word_in(registers, registers.raw.rcx);
      const uint64_t stopped_at =
          registers.raw.rdx << 32 | static_cast<uint32_t>(registers.raw.rax);
      if (may_freeze) {
        grow(
            thread, [&] { return logs_->wants_memory(thread_pointer); },
            [&](TargetMapper& mapper) {
              const auto chunk = mapper.map_shared(logs_->pool().next_chunk_size());
              if (chunk) logs_->pool().add(chunk);
              return chunk != nullptr;
            });
      }
      if (thread.state != RunState::Stopped) break;  // Its id may be another program's by now.
      const RuntimeRange log = logs_->renew(thread.tid, thread_pointer, stopped_at);
      if (log.size() == 0 && catalog.is_recording) ++catalog.lost_events;
      registers.raw.rax = log.start.value;
      registers.raw.rdx = log.end.value;
      thread.set_registers(registers);
      context_.replay_soon();
      break;
    }
    case StubRequest::LoaderChanged: {
      if (!may_freeze) break;
      give_up(Access::of(thread).to_keep_probes());
      if (reason_to_withdraw()) break;
      Process& process = *thread.process;
      const auto mark = logs_ ? logs_->mark(thread.tid) : std::nullopt;
      auto code = context_.read_code(process.pid, thread.tid);
      if (code.empty() || context_.tracer.is_detaching()) break;
      if (const auto failure = update(process, std::move(code))) {
        context_.notes.add_loss(process.pid, *failure);
      }
      if (mark) logs_->exclude_time_since(thread.tid, *mark);
      break;
    }
    case StubRequest::SigtrapAction:
      if (may_freeze) context_.sigtrap.before_sigaction(thread, operand);
      break;
    case StubRequest::Forking: before_fork(thread); break;
    case StubRequest::Restricting:
      before_restriction(thread, static_cast<int>(operand.value), registers.raw.rcx != 0);
      break;
    case StubRequest::ChangingIdentity: expect_closing(); break;
    case StubRequest::LockingMemory:
      if (!Access::of(thread).has_locking_limit()) break;
      give_up(
          "it locks its memory, and ours would count against its RLIMIT_MEMLOCK; run it with "
          "'ulimit -l unlimited'");
      break;
    case StubRequest::DiscardingPages: {
      const RuntimeRange range{operand, RuntimeAddress(word_in(registers, registers.raw.rcx))};
      if (can_spare_pages(range)) {
        registers.raw.rax = 0;
        thread.set_registers(registers);
      } else if (overlaps_patches(range)) {
        give_up("it drops pages that hold probes, with madvise");
      }
      break;
    }
    case StubRequest::Exiting: look_for_lost_probes(); break;
  }
}

// Freezing handles the other threads' traps, and one of those may do the job first.
void ProbedSpace::grow(Thread& thread, const std::function<bool()>& is_needed,
                       const std::function<bool(TargetMapper&)>& map) {
  if (!can_grow_ || context_.tracer.is_detaching() || !is_needed()) return;
  const Freeze freeze(context_.tracer, *thread.process);
  if (!can_grow_ || !is_needed()) return;
  TargetMapper mapper(context_.tracer, thread, mapped_);
  can_grow_ = map(mapper);
}

}  // namespace sprof
