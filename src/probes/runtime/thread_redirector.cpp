#include "probes/runtime/thread_redirector.hpp"

#include <algorithm>

#include "arch/x86/stub_registers.hpp"
#include "arch/x86/syscalls.hpp"

namespace sprof {
namespace {

bool is_caused_by_instruction(const siginfo_t& info) {
  const int signal = info.si_signo;
  return info.si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
                              signal == SIGILL || signal == SIGTRAP || signal == SIGSYS);
}

}  // namespace

bool ThreadRedirector::claim_trap(Thread& thread) {
  auto registers = thread.registers();
  if (!registers) return false;
  const auto owns_it = [&](const InstalledPatch& each) {
    return each.owns_stub_trap(registers->pc());
  };
  if (const auto owner = std::ranges::find_if(patches_.all(), owns_it);
      owner != patches_.all().end()) {
    const StubTrap* trap = owner->request_at(registers->pc());
    if (trap == nullptr) rewind_from_temporary_breakpoint(thread, *owner, *registers);
    context_.sigtrap.after_our_trap(thread);
    if (trap != nullptr) serve_(thread, *registers, *trap, true);
    return true;
  }
  if (!claim_breakpoint(thread, *registers)) return false;
  thread.set_registers(*registers);
  context_.sigtrap.after_our_trap(thread);
  return true;
}

bool ThreadRedirector::claim_breakpoint(Thread& thread, Registers& registers) {
  InstalledPatch* installed = patches_.with_code(registers.pc() - 1);
  if (installed == nullptr) return false;
  ProbedModule& module = *installed->module;
  const LoadBias bias = installed->placement.bias;
  registers.set_pc(registers.pc() - 1);
  const ElfAddress address = bias.to_elf(registers.pc());

  if (const MovedInstruction* moved = installed->breakpoint_at(address)) {
    const auto retry = retries_.find(thread.tid);
    const bool is_retry =
        retry != retries_.end() && are_equal_with_retry_mark(retry->second.registers, registers);
    timer_.note_breakpoint(thread.tid, moved->logs_at_once && !is_retry);
    if (is_retry) {
      toggle_retry_mark(registers);
      registers.set_pc(retry->second.copy);
      retries_.erase(retry);
    } else {
      registers.set_pc(installed->stubs.start + moved->before);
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
  timer_.note_breakpoint(thread.tid, false);
  patches_.disarm_one_shot(*installed, *one_shot);
  return true;
}

std::optional<siginfo_t> ThreadRedirector::prepare_for_signal(Thread& thread, siginfo_t info) {
  auto registers = thread.registers();
  if (!registers) return std::nullopt;
  if (is_caused_by_instruction(info)) {
    InstalledPatch* installed = patches_.with_stub(registers->pc());
    if (installed == nullptr) return std::nullopt;
    const RuntimeAddress shown = show_fault_at_original(thread, *installed, *registers);
    if (reinterpret_cast<uint64_t>(info.si_addr) != registers->pc().value) return std::nullopt;
    info.si_addr = reinterpret_cast<void*>(shown.value);
    return info;
  }
  if (info.si_signo == SIGTRAP) undo_merged_trap(thread, *registers);
  const bool is_in_stub = patches_.with_stub(registers->pc()) != nullptr;
  const auto mark = is_in_stub ? timer_.mark(thread.tid) : std::nullopt;
  if (step_out(thread, true)) {
    timer_.exclude_time_since(thread.tid, mark);
  } else {
    memory_.keep_mapped();
  }
  return std::nullopt;
}

// An int3's SIGTRAP merges with one that is already pending, so the int3 must run again.
void ThreadRedirector::undo_merged_trap(Thread& thread, Registers registers) {
  const RuntimeAddress pc = registers.pc();
  const InstalledPatch* code = patches_.with_code(pc - 1);
  const InstalledPatch* stubs = patches_.with_stub(pc - 1);
  const bool is_past_temporary_breakpoint = stubs != nullptr &&
                                            stubs->temporary_breakpoints.contains(pc - 1) &&
                                            stubs->origin_of(pc).stage == Origin::Stage::Inside;
  if (is_past_temporary_breakpoint || (stubs != nullptr && stubs->request_at(pc) != nullptr) ||
      (code != nullptr && code->has_just_trapped(pc))) {
    registers.set_pc(registers.pc() - 1);
    thread.set_registers(registers);
    context_.sigtrap.after_our_step(thread);
  }
}

// Takes the thread on to where its registers are the target's own, and sends it to the original
// code. While the patch sites stay, that must be a place from which it finds its way back in.
bool ThreadRedirector::step_out(Thread& thread, bool patches_stay) {
  constexpr int kMostSteps = 200;
  constexpr int kStepsWorthATrap = 12;
  step_off_trampoline(thread);
  std::optional<Stepper> stepper;
  for (int steps = 0; steps < kMostSteps; ++steps) {
    auto registers = thread.registers();
    InstalledPatch* installed = registers ? patches_.with_stub(registers->pc()) : nullptr;
    if (installed == nullptr) return true;
    const Origin origin = installed->origin_of(registers->pc());
    if (origin.stage != Origin::Stage::Inside) {
      const MovedInstruction* moved = installed->module->patch.moved_at(origin.address);
      const bool can_step = moved == nullptr || moved->is_safe_to_step;
      const bool is_good_enough =
          moved == nullptr || moved->is_patch_site || !can_step || steps >= kStepsWorthATrap;
      if (!patches_stay || (origin.stage == Origin::Stage::Before && is_good_enough &&
                            installed->is_resumable(origin.address))) {
        registers->set_pc(installed->placement.bias.to_runtime(origin.address));
        if (patches_stay) expect_restart(thread, *installed, *registers);
        thread.set_registers(*registers);
        return true;
      }
      if (!can_step) break;
    }
    if (!stepper) {
      stepper.emplace(context_.tracer, thread);
      context_.sigtrap.after_our_step(thread);
    }
    const auto stop = installed->end_of_long_stretch(registers->pc());
    const auto trap = stop ? run_to(*stepper, *installed, *stop) : stepper->step();
    if (!trap) return true;
    if (trap->si_signo == SIGSEGV && hazards_.claim_counter_fault(thread)) continue;
    if (trap->si_signo != SIGTRAP) break;  // It will fault again when it runs.
    registers = trap->si_code == SI_KERNEL ? thread.registers() : std::nullopt;
    if (!registers || rewind_from_temporary_breakpoint(thread, *installed, *registers)) continue;
    if (const StubTrap* request = installed->request_at(registers->pc())) {
      const bool is_hook = request->request == StubRequest::LoaderChanged ||
                           request->request == StubRequest::SigtrapAction;
      if (patches_stay && is_hook) stepper.reset();  // These need remote calls.
      serve_(thread, *registers, *request, !stepper);
    }
  }
  return false;
}

// The kernel restarts an interrupted system call two bytes back, on the int3 of a moved one.
void ThreadRedirector::expect_restart(Thread& thread, const InstalledPatch& installed,
                                      Registers& registers) {
  const int64_t result = registers.call_result();
  if (registers.call_number() < 0 || !asks_for_restart(result)) return;
  const RuntimeAddress call = registers.pc() - kSyscallInstructionSize;
  const MovedInstruction* moved = installed.breakpoint_at(installed.placement.bias.to_elf(call));
  if (moved == nullptr) return;
  toggle_retry_mark(registers);
  Registers again = registers;
  again.set_pc(call);
  again.set_call_result(result == kRestartFromBlock ? syscall_number(again.abi(), "restart_syscall")
                                                    : again.call_number());
  retries_[thread.tid] = {again, installed.stubs.start + moved->probed};
}

std::optional<siginfo_t> ThreadRedirector::run_to(Stepper& stepper, InstalledPatch& installed,
                                                  RuntimeAddress end) {
  uint8_t byte = kInt3;
  memory().read(end, bytes_of(byte));
  if (byte == kInt3 || !memory().write(end, std::array{kInt3})) return stepper.step();
  installed.temporary_breakpoints[end] = byte;
  const auto trap = stepper.run();
  memory().write(end, bytes_of(byte));
  return trap;
}

bool ThreadRedirector::rewind_from_temporary_breakpoint(Thread& thread,
                                                        const InstalledPatch& installed,
                                                        Registers registers) {
  const auto stop = installed.temporary_breakpoints.find(registers.pc() - 1);
  if (stop == installed.temporary_breakpoints.end()) return false;
  uint8_t byte = 0;
  if (memory().read(stop->first, bytes_of(byte)) && byte == kInt3) {
    memory().write(stop->first, std::array{stop->second});
  }
  registers.set_pc(registers.pc() - 1);
  thread.set_registers(registers);
  return true;
}

// A handler may look at where the fault was, unwind from there, or return to try again.
RuntimeAddress ThreadRedirector::show_fault_at_original(Thread& thread, InstalledPatch& installed,
                                                        Registers registers) {
  const ModulePatch& patch = installed.module->patch;
  const Origin origin = installed.origin_of(registers.pc());
  const MovedInstruction* moved = patch.moved_at(origin.address);
  const bool is_probed = moved != nullptr && origin.stage != Origin::Stage::Before &&
                         registers.pc() - installed.stubs.start >= moved->probed &&
                         moved->probed != moved->before;
  // The handler may return to the instruction, or skip it.
  const ElfAddress next = origin.address + (moved != nullptr ? moved->length : 0U);
  for (const ElfAddress address : {origin.address, next}) {
    const ModulePatch::Overwrite* overwrite = patch.overwrite_at(address);
    if (overwrite == nullptr || installed.trapping_sites.contains(overwrite->site)) continue;
    if (installed.is_resumable(address) && !(is_probed && address == origin.address)) continue;
    const Freeze freeze(context_.tracer, *thread.process);
    for (Thread* other : freeze.threads()) step_off_trampoline(*other);
    patches_.convert_to_breakpoint(installed, overwrite->site);
  }
  // A stub can fault only on its first pushes or on the target's operand, with no register changed.
  registers.set_sp(registers.sp() + origin.pushed);
  registers.set_pc(installed.placement.bias.to_runtime(origin.address));
  if (is_probed) {
    // The next try must not be counted again, but a new call with the same registers must be. A
    // flag that no code depends on tells them apart, since only the handler's return restores it.
    toggle_retry_mark(registers);
    retries_[thread.tid] = {registers, installed.stubs.start + moved->probed};
  }
  if (thread.state == RunState::Stopped) thread.set_registers(registers);
  return registers.pc();
}

// Halfway through a short jump's two hops, a thread is at the patch site for all purposes.
void ThreadRedirector::step_off_trampoline(Thread& thread) {
  auto registers = thread.registers();
  const InstalledPatch* installed = registers ? patches_.with_code(registers->pc()) : nullptr;
  const auto site =
      installed != nullptr ? installed->site_of_trampoline(registers->pc()) : std::nullopt;
  if (!site) return;
  registers->set_pc(*site);
  thread.set_registers(*registers);
}

}  // namespace sprof
