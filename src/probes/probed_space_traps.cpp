#include <algorithm>
#include <cstring>

#include "probes/probed_space.hpp"
#include "tracer/stepper.hpp"

namespace sprof {
namespace {

constexpr uint64_t kAdjustFlag = 0x10;

bool is_caused_by_instruction(const siginfo_t& info) {
  const int signal = info.si_signo;
  return info.si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
                              signal == SIGILL || signal == SIGTRAP || signal == SIGSYS);
}

bool have_same_state(const Registers& one, const Registers& other) {
  return one.dwarf().values == other.dwarf().values &&
         ((one.raw.eflags ^ other.raw.eflags) & kAdjustFlag) == 0;
}

uint64_t word_in(const Registers& registers, uint64_t value) {
  return registers.abi() == Abi::I386 ? static_cast<uint32_t>(value) : value;
}

// In a signal frame the instruction pointer is followed by the flags and the code segment.
bool is_saved_by_signal(Abi abi, std::span<const uint8_t> stack, size_t offset) {
  const size_t segment = offset + (abi == Abi::X86_64 ? 16 : 4);
  return segment + 1 < stack.size() && stack[segment + 1] == 0 &&
         stack[segment] == (abi == Abi::X86_64 ? 0x33 : 0x23);
}

}  // namespace

Planting* ProbedSpace::planting_with_stub(RuntimeAddress pc) {
  const auto found = std::find_if(plantings_.begin(), plantings_.end(),
                                  [&](const Planting& each) { return each.is_in_stubs(pc); });
  return found != plantings_.end() ? &*found : nullptr;
}

Planting* ProbedSpace::planting_with_code(RuntimeAddress pc) {
  const auto found = std::find_if(plantings_.begin(), plantings_.end(),
                                  [&](const Planting& each) { return each.code.contains(pc); });
  return found != plantings_.end() ? &*found : nullptr;
}

bool ProbedSpace::claim_trap(Thread& thread) {
  auto registers = thread.registers();
  if (!registers) return false;
  if (const Planting* planting = planting_with_stub(registers->pc())) {
    const StubTrap* trap = planting->module->patch.stubs.trap_before(
        static_cast<uint32_t>(registers->pc() - planting->stubs.start));
    if (trap == nullptr) return false;
    context_.sigtrap.after_our_trap(thread);
    serve(thread, *registers, *trap, true);
    return true;
  }
  if (!claim_breakpoint(thread, *registers)) return false;
  thread.set_registers(*registers);
  context_.sigtrap.after_our_trap(thread);
  return true;
}

bool ProbedSpace::claim_breakpoint(Thread& thread, Registers& registers) {
  Planting* planting = planting_with_code(registers.pc() - 1);
  if (planting == nullptr) return false;
  ProbedModule& module = *planting->module;
  const LoadBias bias = planting->placement.bias;
  registers.raw.rip -= 1;
  const ElfAddress address = bias.to_elf(registers.pc());

  if (const MovedInstruction* moved = planting->breakpoint_at(address)) {
    const auto retry = retries_.find(thread.tid);
    const bool is_retry =
        retry != retries_.end() && have_same_state(registers, retry->second.registers);
    if (logs_) logs_->note_breakpoint(thread.tid, moved->logs_at_once && !is_retry);
    if (is_retry) {
      registers.raw.eflags ^= kAdjustFlag;
      registers.raw.rip = retry->second.copy.value;
      retries_.erase(retry);
    } else {
      registers.raw.rip = planting->stubs.start.value + moved->before;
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

void ProbedSpace::serve(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze) {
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
              const auto chunk = mapper.map_shared(LogPool::kChunkSize);
              if (chunk) logs_->pool().add(chunk);
              return chunk != nullptr;
            });
      }
      registers.raw.rcx = logs_->renew(thread.tid, thread_pointer, stopped_at).value;
      if (registers.raw.rcx == 0 && catalog.is_recording) ++catalog.lost_events;
      thread.set_registers(registers);
      context_.replay_soon();
      break;
    }
    case StubRequest::LoaderChanged: {
      if (!may_freeze) break;
      Process& process = *thread.process;
      auto code = context_.read_code(process.pid, thread.tid);
      if (code.empty() || context_.tracer.is_detaching()) break;
      if (const auto failure = update(process, std::move(code))) catalog.problems.insert(*failure);
      break;
    }
    case StubRequest::SigtrapAction:
      if (may_freeze) context_.sigtrap.before_sigaction(thread, operand);
      break;
  }
}

// Freezing handles the other threads' traps, and one of those may do the job first.
void ProbedSpace::grow(Thread& thread, const std::function<bool()>& is_needed,
                       const std::function<bool(TargetMapper&)>& map) {
  if (!can_grow_ || !is_needed()) return;
  const Freeze freeze(context_.tracer, *thread.process);
  if (!can_grow_ || !is_needed()) return;
  TargetMapper mapper(context_.tracer, thread, mapped_);
  can_grow_ = map(mapper);
}

void ProbedSpace::prepare_for_signal(Thread& thread, const siginfo_t& info) {
  auto registers = thread.registers();
  if (!registers) return;
  if (is_caused_by_instruction(info)) {
    Planting* planting = planting_with_stub(registers->pc());
    if (planting != nullptr) show_fault_at_original(thread, *planting, *registers);
    return;
  }
  // An int3's SIGTRAP merges with one that is already pending, so the int3 must run again.
  const Planting* planting =
      info.si_signo == SIGTRAP ? planting_with_code(registers->pc() - 1) : nullptr;
  if (planting != nullptr && planting->has_just_trapped(registers->pc())) {
    registers->raw.rip -= 1;
    thread.set_registers(*registers);
    context_.sigtrap.after_our_step(thread);
  }
  must_stay_mapped_ |= !walk_out(thread, true);
}

// Single-steps the thread to where its registers are the target's own, and sends it to the
// original code. While the doors stay, that must be a place from which it finds its way back in.
bool ProbedSpace::walk_out(Thread& thread, bool doors_stay) {
  constexpr int kMostSteps = 4000;  // Enough to touch every page of the largest log.
  constexpr int kMostStepsOfTarget = 64;
  step_off_island(thread);
  std::optional<Stepper> stepper;
  for (int steps = 0, target_steps = 0; steps < kMostSteps; ++steps) {
    auto registers = thread.registers();
    if (!registers) return true;
    const Planting* planting = planting_with_stub(registers->pc());
    if (planting == nullptr) return true;
    const ModulePatch& patch = planting->module->patch;
    const Origin origin = planting->origin_of(registers->pc());
    if (origin.stage != Origin::Stage::Inside) {
      if (!doors_stay ||
          (origin.stage == Origin::Stage::Before && planting->is_resumable(origin.address))) {
        registers->raw.rip = planting->placement.bias.to_runtime(origin.address).value;
        thread.set_registers(*registers);
        return true;
      }
      const MovedInstruction* moved = patch.moved_at(origin.address);
      if (moved == nullptr || !moved->is_safe_to_step || ++target_steps > kMostStepsOfTarget) break;
    }
    if (!stepper) {
      stepper.emplace(context_.tracer, thread);
      context_.sigtrap.after_our_step(thread);
    }
    const auto trap = stepper->step();
    if (!trap) return true;
    if (trap->si_signo != SIGTRAP) break;  // It will fault again when it runs.
    registers = trap->si_code == SI_KERNEL ? thread.registers() : std::nullopt;
    if (!registers) continue;
    const auto offset = static_cast<uint32_t>(registers->pc() - planting->stubs.start);
    if (const StubTrap* request = patch.stubs.trap_before(offset)) {
      const bool can_wait = request->request == StubRequest::LoaderChanged ||
                            request->request == StubRequest::SigtrapAction;
      if (doors_stay && can_wait) {  // These make remote calls, which a stepping thread cannot.
        stepper.reset();
        serve(thread, *registers, *request, true);
      } else {
        serve(thread, *registers, *request, false);
      }
    }
  }
  return false;
}

// A handler may look at where the fault was, unwind from there, or return to try again.
void ProbedSpace::show_fault_at_original(Thread& thread, Planting& planting, Registers registers) {
  const ModulePatch& patch = planting.module->patch;
  const Origin origin = planting.origin_of(registers.pc());
  const MovedInstruction* moved = patch.moved_at(origin.address);
  const bool is_probed = moved != nullptr && origin.stage != Origin::Stage::Before &&
                         registers.pc() - planting.stubs.start >= moved->probed &&
                         moved->probed != moved->before;
  const ModulePatch::Cover* cover = patch.cover_at(origin.address);
  if (cover != nullptr && !planting.demoted_doors.contains(cover->door) &&
      (is_probed || !planting.is_resumable(origin.address))) {
    const Freeze freeze(context_.tracer, *thread.process);
    for (Thread* other : freeze.threads()) step_off_island(*other);
    demote(planting, cover->door);
  }
  // A stub can fault only on its first pushes or on the target's operand, with no register changed.
  registers.raw.rsp += origin.pushed;
  registers.raw.rip = planting.placement.bias.to_runtime(origin.address).value;
  if (is_probed) {
    // The next try must not be counted again, but a new call with the same registers must be. A
    // flag that no code depends on tells them apart, since only the handler's return restores it.
    registers.raw.eflags ^= kAdjustFlag;
    retries_[thread.tid] = {registers, planting.stubs.start + moved->probed};
  }
  thread.set_registers(registers);
}

// Halfway through a short jump's two hops, a thread is at the door for all purposes.
void ProbedSpace::step_off_island(Thread& thread) {
  auto registers = thread.registers();
  const Planting* planting = registers ? planting_with_code(registers->pc()) : nullptr;
  const auto door = planting != nullptr ? planting->door_of_island(registers->pc()) : std::nullopt;
  if (!door) return;
  registers->raw.rip = door->value;
  thread.set_registers(*registers);
}

void ProbedSpace::demote(Planting& planting, uint32_t door) {
  if (!planting.demoted_doors.insert(door).second) return;
  const ProbedModule& module = *planting.module;
  journal_.write(memory(), planting.placement.bias,
                 module.patch.bytes_to_demote(*module.binary, door));
}

// A thread that was about to run, or will return to, an instruction that now lies under a jump.
void ProbedSpace::keep_resumable(Planting& planting, const std::vector<Thread*>& threads) {
  constexpr size_t kDeepestSignalFrame = 256 << 10;
  const ModulePatch& patch = planting.module->patch;
  if (patch.covers.empty()) return;
  const LoadBias bias = planting.placement.bias;
  std::vector<uint8_t> stack(kDeepestSignalFrame);
  for (Thread* thread : threads) {
    auto registers = thread->registers();
    if (!registers) continue;
    const MovedInstruction* moved = patch.moved_at(bias.to_elf(registers->pc()));
    if (moved != nullptr && !moved->is_door) {
      registers->raw.rip = planting.stubs.start.value + moved->before;
      thread->set_registers(*registers);
    }
    // Only a signal frame can hold such an address. A false alarm merely costs a breakpoint.
    const unsigned word = word_size(registers->abi());
    const size_t size = memory().read_some(RuntimeAddress(registers->raw.rsp / word * word), stack);
    for (size_t offset = 0; offset + word <= size; offset += word) {
      RuntimeAddress saved;
      std::memcpy(&saved.value, &stack[offset], word);
      if (!planting.code.contains(saved) || planting.is_resumable(bias.to_elf(saved))) continue;
      if (patch.moved_at(bias.to_elf(saved)) == nullptr) continue;
      if (is_saved_by_signal(registers->abi(), std::span(stack).first(size), offset)) {
        demote(planting, patch.cover_at(bias.to_elf(saved))->door);
      }
    }
  }
}

}  // namespace sprof
