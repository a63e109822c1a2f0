#include "tracer/inject/remote_calls.hpp"

#include <sys/mman.h>
#include <sys/ptrace.h>

#include <algorithm>
#include <array>
#include <cassert>

#include "arch/x86/syscalls.hpp"
#include "os/procfs.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

RuntimeAddress find_syscall_instruction(const Thread& thread) {
  constexpr uint64_t kLargestSearch = 4 << 20;
  std::vector<Mapping> code = read_mappings(thread.tid);
  std::erase_if(code, [](const Mapping& mapping) { return !mapping.executable; });
  // The vdso is small, is never unmapped, and carries no probe.
  std::stable_partition(code.begin(), code.end(),
                        [](const Mapping& mapping) { return mapping.is_vdso(); });
  for (const Mapping& mapping : code) {
    std::vector<uint8_t> bytes(std::min(mapping.range.size(), kLargestSearch));
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()),
                                thread.memory().read_some(mapping.range.start, bytes));
    const size_t offset = text.find(syscall_instruction(thread.process->abi));
    if (offset != std::string_view::npos) return mapping.range.start + offset;
  }
  return {};
}

}  // namespace

RemoteCalls::RemoteCalls(Tracer& tracer, Thread& thread)
    : own_work_(tracer.activity(), thread.tid),
      waiter_(tracer.waiter()),
      thread_(thread),
      access_(Access::of(thread)) {
  const auto mask = thread.state == RunState::Stopped ? thread.signal_mask() : std::nullopt;
  can_call_ = !mask || thread.stop == StopKind::Spawn
                  ? Failure("the thread is not in a stop from which it can make a system call")
                  : prepare();
  if (!can_call_) return;

  saved_mask_ = *mask;
  thread.set_signal_mask(UINT64_MAX);
  if (reach_signal_path()) saved_registers_ = thread.registers();
  if (!saved_registers_) return;
  thread.leave_restartable_sequence(*saved_registers_);
  scratch_ = saved_registers_->sp() - kRedZone;
}

RemoteCalls::~RemoteCalls() {
  if (zeros_) call("munmap", {zeros_->value, kPageSize});
  if (saved_registers_) {
    // Back in a stop on the signal path, the kernel will restart the thread's own call as it was
    // going to.
    if (thread_.state == RunState::Stopped && !is_on_signal_path(thread_.stop)) {
      thread_.send_interrupt();
      run_until(PTRACE_CONT, is_interrupt_stop);
    }
    if (!saved_stack_.empty()) thread_.memory().write(scratch_, saved_stack_);
    if (thread_.state == RunState::Stopped) {
      thread_.set_registers(*saved_registers_);
      thread_.set_signal_mask(saved_mask_);
      thread_.renew_interrupt();
    }
  }
  if (seccomp_is_suspended_) {
    ptrace(PTRACE_SETOPTIONS, thread_.tid, nullptr, ptrace_options(thread_.process->tracing));
  }
}

Result<> RemoteCalls::prepare() {
  const auto registers = thread_.registers();
  if (registers && registers->abi() != thread_.process->abi) {
    return Failure("the thread is running code of the other word size");
  }
  AddressSpace& space = *thread_.process->space;
  if (space.syscall_instruction == RuntimeAddress()) {
    space.syscall_instruction = find_syscall_instruction(thread_);
  }
  if (space.syscall_instruction == RuntimeAddress()) {
    return Failure("its code cannot be read, as when it is not dumpable");
  }
  if (thread_.diverts_system_calls())
    return Failure("it diverts system calls to a handler of its own");
  const std::array<std::string_view, 1> skipped{};
  if (auto allowed = access_.can_inject(std::span(skipped).first(thread_.is_at_call_entry()));
      !allowed) {
    return allowed;
  }
  if (!access_.must_suspend_filters()) return {};
  seccomp_is_suspended_ =
      ptrace(PTRACE_SETOPTIONS, thread_.tid, nullptr,
             ptrace_options(thread_.process->tracing) | PTRACE_O_SUSPEND_SECCOMP) == 0;
  if (seccomp_is_suspended_) return {};
  return Failure(
      "this kernel cannot suspend its seccomp filter, which might kill it for our system calls");
}

bool RemoteCalls::reach_signal_path() {
  if (is_on_signal_path(thread_.stop)) return true;
  auto registers = thread_.registers();
  if (registers && thread_.is_at_call_entry()) {
    // Skip the call, and leave the thread about to make it again.
    registers->set_call_result(registers->call_number());
    registers->set_call_number(-1);
    registers->set_pc(registers->pc() - kSyscallInstructionSize);
    thread_.set_registers(*registers);
  }
  thread_.send_interrupt();
  return run_until(PTRACE_CONT, is_interrupt_stop);
}

bool RemoteCalls::run_until(PtraceRequest request, bool (*is_wanted)(StopKind)) {
  do {
    // A signal passed on here is blocked, so it goes back into the queue; or it is SIGSTOP, whose
    // stop is reported again at the end.
    if (!waiter_.run_to_next_stop(thread_, request)) return false;
    if (request == PTRACE_CONT && !is_wanted(thread_.stop)) {
      thread_.send_interrupt();  // Any stop cancels the last one.
    }
  } while (!is_wanted(thread_.stop));
  return true;
}

Registers RemoteCalls::staged(std::string_view name,
                              std::initializer_list<uint64_t> arguments) const {
  Registers registers = *saved_registers_;
  const long number = syscall_number(registers.abi(), name);
  assert(number >= 0);
  registers.set_pc(thread_.process->space->syscall_instruction);
  registers.set_sp(kStackPointer);
  registers.set_call_number(-1);
  registers.set_call_result(number);
  unsigned index = 0;
  for (const uint64_t argument : arguments) registers.set_call_argument(index++, argument);
  return registers;
}

int64_t RemoteCalls::call(std::string_view name, std::initializer_list<uint64_t> arguments) {
  if (!can_call_ || !access_.can_inject({&name, 1})) return -EPERM;
  if (!saved_registers_ || thread_.state != RunState::Stopped ||
      !thread_.set_registers(staged(name, arguments)) ||
      !run_until(PTRACE_SYSCALL, is_system_call_stop) ||
      !run_until(PTRACE_SYSCALL, is_system_call_stop)) {
    return -ESRCH;
  }
  const auto after = thread_.registers();
  return after ? after->call_result() : -ESRCH;
}

void RemoteCalls::leave_through(std::string_view name, std::initializer_list<uint64_t> arguments) {
  // By then its filters are in force again.
  if (saved_registers_ && access_.filters_allow(name)) saved_registers_ = staged(name, arguments);
}

std::optional<RuntimeAddress> RemoteCalls::map_zeros() {
  if (zeros_) return zeros_;
  const int64_t page =
      call(mmap_call(thread_.process->abi),
           {0, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0UL, 0});
  if (page >= 0) zeros_ = RuntimeAddress(static_cast<uint64_t>(page));
  return zeros_;
}

std::optional<RuntimeAddress> RemoteCalls::push(std::span<const uint8_t> bytes) {
  if (!saved_registers_) return std::nullopt;
  if (thread_.memory().is_refused()) {
    const bool is_blank = std::count(bytes.begin(), bytes.end(), 0) == std::ssize(bytes);
    return is_blank ? map_zeros() : std::nullopt;
  }
  const RuntimeAddress place((scratch_.value - bytes.size()) & ~uint64_t{15});
  std::vector<uint8_t> covered(scratch_ - place);
  if (!thread_.memory().read(place, covered) || !thread_.memory().write(place, bytes)) {
    return std::nullopt;
  }
  saved_stack_.insert(saved_stack_.begin(), covered.begin(), covered.end());
  scratch_ = place;
  return place;
}

std::optional<RuntimeAddress> RemoteCalls::push_words(std::initializer_list<uint64_t> words) {
  return push(pack_words(words, word_size(thread_.process->abi)));
}

}  // namespace sprof
