#include <algorithm>
#include <cstring>

#include "arch/x86/syscalls.hpp"
#include "probes/runtime/probed_space.hpp"

namespace sprof {
namespace {

bool is_caused_by_instruction(const siginfo_t& info) {
  const int signal = info.si_signo;
  return info.si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE ||
                              signal == SIGILL || signal == SIGTRAP || signal == SIGSYS);
}

// In a signal frame the instruction pointer is followed by the flags and the code segment.
bool is_saved_by_signal(Abi abi, std::span<const uint8_t> stack, size_t offset) {
  const size_t segment = offset + (abi == Abi::X86_64 ? 16 : 4);
  return segment + 1 < stack.size() && stack[segment + 1] == 0 &&
         stack[segment] == (abi == Abi::X86_64 ? 0x33 : 0x23);
}

}  // namespace

std::optional<siginfo_t> ProbedSpace::prepare_for_signal(Thread& thread, siginfo_t info) {
  auto registers = thread.registers();
  if (!registers) return std::nullopt;
  if (is_caused_by_instruction(info)) {
    InstalledPatch* installed = patch_with_stub(registers->pc());
    if (installed == nullptr) return std::nullopt;
    const RuntimeAddress shown = show_fault_at_original(thread, *installed, *registers);
    if (reinterpret_cast<uint64_t>(info.si_addr) != registers->pc().value) return std::nullopt;
    info.si_addr = reinterpret_cast<void*>(shown.value);
    return info;
  }
  if (info.si_signo == SIGTRAP) undo_merged_trap(thread, *registers);
  const bool is_timed = logs_ && patch_with_stub(registers->pc()) != nullptr;
  const auto mark = is_timed ? logs_->mark(thread.tid) : std::nullopt;
  const bool is_out = step_out(thread, true);
  if (is_out && mark) logs_->exclude_time_since(thread.tid, *mark);
  must_stay_mapped_ |= !is_out;
  return std::nullopt;
}

// An int3's SIGTRAP merges with one that is already pending, so the int3 must run again.
void ProbedSpace::undo_merged_trap(Thread& thread, Registers registers) {
  const RuntimeAddress pc = registers.pc();
  const InstalledPatch* code = patch_with_code(pc - 1);
  const InstalledPatch* stubs = patch_with_stub(pc);
  const bool is_past_temporary_breakpoint = stubs != nullptr &&
                                            stubs->temporary_breakpoints.contains(pc - 1) &&
                                            stubs->origin_of(pc).stage == Origin::Stage::Inside;
  if (is_past_temporary_breakpoint || (stubs != nullptr && stubs->request_at(pc) != nullptr) ||
      (code != nullptr && code->has_just_trapped(pc))) {
    registers.raw.rip -= 1;
    thread.set_registers(registers);
    context_.sigtrap.after_our_step(thread);
  }
}

// Takes the thread on to where its registers are the target's own, and sends it to the original
// code. While the patch sites stay, that must be a place from which it finds its way back in.
bool ProbedSpace::step_out(Thread& thread, bool patches_stay) {
  constexpr int kMostSteps = 200;
  constexpr int kStepsWorthATrap = 12;
  step_off_trampoline(thread);
  std::optional<Stepper> stepper;
  for (int steps = 0; steps < kMostSteps; ++steps) {
    auto registers = thread.registers();
    InstalledPatch* installed = registers ? patch_with_stub(registers->pc()) : nullptr;
    if (installed == nullptr) return true;
    const Origin origin = installed->origin_of(registers->pc());
    if (origin.stage != Origin::Stage::Inside) {
      const MovedInstruction* moved = installed->module->patch.moved_at(origin.address);
      const bool can_step = moved == nullptr || moved->is_safe_to_step;
      const bool is_good_enough =
          moved == nullptr || moved->is_patch_site || !can_step || steps >= kStepsWorthATrap;
      if (!patches_stay || (origin.stage == Origin::Stage::Before && is_good_enough &&
                            installed->is_resumable(origin.address))) {
        registers->raw.rip = installed->placement.bias.to_runtime(origin.address).value;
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
    if (trap->si_signo == SIGSEGV && claim_counter_fault(thread)) continue;
    if (trap->si_signo != SIGTRAP) break;  // It will fault again when it runs.
    registers = trap->si_code == SI_KERNEL ? thread.registers() : std::nullopt;
    if (!registers || rewind_from_temporary_breakpoint(thread, *installed, *registers)) continue;
    if (const StubTrap* request = installed->request_at(registers->pc())) {
      const bool is_hook = request->request == StubRequest::LoaderChanged ||
                           request->request == StubRequest::SigtrapAction;
      if (patches_stay && is_hook) stepper.reset();  // These need remote calls.
      serve(thread, *registers, *request, !stepper);
    }
  }
  return false;
}

// The kernel restarts an interrupted system call two bytes back, on the int3 of a moved one.
void ProbedSpace::expect_restart(Thread& thread, const InstalledPatch& installed,
                                 Registers& registers) {
  const int64_t result = registers.call_result();
  if (registers.call_number() < 0 || !asks_for_restart(result)) return;
  const RuntimeAddress call = registers.pc() - kSyscallInstructionSize;
  const MovedInstruction* moved = installed.breakpoint_at(installed.placement.bias.to_elf(call));
  if (moved == nullptr) return;
  registers.raw.eflags ^= Retry::kFlag;
  Registers again = registers;
  again.raw.rip = call.value;
  again.set_call_result(result == kRestartFromBlock ? syscall_number(again.abi(), "restart_syscall")
                                                    : again.call_number());
  retries_[thread.tid] = {again, installed.stubs.start + moved->probed};
}

std::optional<siginfo_t> ProbedSpace::run_to(Stepper& stepper, InstalledPatch& installed,
                                             RuntimeAddress end) {
  uint8_t byte = kInt3;
  memory().read(end, bytes_of(byte));
  if (byte == kInt3 || !memory().write(end, std::array{kInt3})) return stepper.step();
  installed.temporary_breakpoints[end] = byte;
  const auto trap = stepper.run();
  memory().write(end, bytes_of(byte));
  return trap;
}

bool ProbedSpace::rewind_from_temporary_breakpoint(Thread& thread, const InstalledPatch& installed,
                                                   Registers registers) {
  const auto stop = installed.temporary_breakpoints.find(registers.pc() - 1);
  if (stop == installed.temporary_breakpoints.end()) return false;
  uint8_t byte = 0;
  if (memory().read(stop->first, bytes_of(byte)) && byte == kInt3) {
    memory().write(stop->first, std::array{stop->second});
  }
  registers.raw.rip -= 1;
  thread.set_registers(registers);
  return true;
}

// A handler may look at where the fault was, unwind from there, or return to try again.
RuntimeAddress ProbedSpace::show_fault_at_original(Thread& thread, InstalledPatch& installed,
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
    convert_to_breakpoint(installed, overwrite->site);
  }
  // A stub can fault only on its first pushes or on the target's operand, with no register changed.
  registers.raw.rsp += origin.pushed;
  registers.raw.rip = installed.placement.bias.to_runtime(origin.address).value;
  if (is_probed) {
    // The next try must not be counted again, but a new call with the same registers must be. A
    // flag that no code depends on tells them apart, since only the handler's return restores it.
    registers.raw.eflags ^= Retry::kFlag;
    retries_[thread.tid] = {registers, installed.stubs.start + moved->probed};
  }
  if (thread.state == RunState::Stopped) thread.set_registers(registers);
  return registers.pc();
}

// Halfway through a short jump's two hops, a thread is at the patch site for all purposes.
void ProbedSpace::step_off_trampoline(Thread& thread) {
  auto registers = thread.registers();
  const InstalledPatch* installed = registers ? patch_with_code(registers->pc()) : nullptr;
  const auto site =
      installed != nullptr ? installed->site_of_trampoline(registers->pc()) : std::nullopt;
  if (!site) return;
  registers->raw.rip = site->value;
  thread.set_registers(*registers);
}

void ProbedSpace::convert_to_breakpoint(InstalledPatch& installed, uint32_t site) {
  if (!installed.trapping_sites.insert(site).second) return;
  const ProbedModule& module = *installed.module;
  journal_.write(memory(), installed.placement.bias,
                 module.patch.bytes_as_breakpoint(*module.binary, site));
}

// A thread that was about to run, or will return to, an instruction that now lies under a jump.
void ProbedSpace::keep_resumable(InstalledPatch& installed, const std::vector<Thread*>& threads) {
  constexpr size_t kDeepestSignalFrame = 256 << 10;
  const ModulePatch& patch = installed.module->patch;
  if (patch.overwrites.empty()) return;
  const LoadBias bias = installed.placement.bias;
  std::vector<uint8_t> stack(kDeepestSignalFrame);
  for (Thread* thread : threads) {
    auto registers = thread->registers();
    if (!registers) continue;
    const MovedInstruction* moved = patch.moved_at(bias.to_elf(registers->pc()));
    if (moved != nullptr && !moved->is_patch_site) {
      registers->raw.rip = installed.stubs.start.value + moved->before;
      thread->set_registers(*registers);
    }
    // Only a signal frame can hold such an address. A false alarm merely costs a breakpoint.
    const unsigned word = word_size(registers->abi());
    const size_t size = memory().read_some(RuntimeAddress(registers->raw.rsp / word * word), stack);
    for (size_t offset = 0; offset + word <= size; offset += word) {
      RuntimeAddress saved;
      std::memcpy(&saved.value, &stack[offset], word);
      if (!installed.code.contains(saved) || installed.is_resumable(bias.to_elf(saved))) continue;
      if (patch.moved_at(bias.to_elf(saved)) == nullptr) continue;
      if (is_saved_by_signal(registers->abi(), std::span(stack).first(size), offset)) {
        convert_to_breakpoint(installed, patch.overwrite_at(bias.to_elf(saved))->site);
      }
    }
  }
}

}  // namespace sprof
