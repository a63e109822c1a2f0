#include "tracer/remote_calls.hpp"

#include <linux/capability.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <cassert>

#include "arch/x86/syscalls.hpp"
#include "tracer/procfs.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

constexpr const char* kSeccompObstacle =
    "its seccomp filter might kill it for a system call made on our behalf, and only CAP_SYS_ADMIN "
    "can suspend that";

// A filter that we run under too, such as a container's, is taken to allow ordinary calls.
bool has_own_seccomp_filter(pid_t tid) {
  constexpr unsigned kStrictMode = 1;
  static const unsigned our_filters = status_of(getpid()).seccomp_filters;
  const TaskStatus status = status_of(tid);
  return status.seccomp_mode == kStrictMode || status.seccomp_filters > our_filters;
}

RuntimeAddress find_syscall_instruction(const Thread& thread) {
  constexpr uint64_t kLargestSearch = 4 << 20;
  std::vector<Mapping> code = read_mappings(thread.tid);
  std::erase_if(code, [](const Mapping& mapping) { return !mapping.executable; });
  // The vdso is small, is never unmapped, and carries no probe.
  std::stable_partition(code.begin(), code.end(),
                        [](const Mapping& mapping) { return mapping.path == "[vdso]"; });
  for (const Mapping& mapping : code) {
    std::vector<uint8_t> bytes(std::min(mapping.range.size(), kLargestSearch));
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()),
                                thread.memory().read_some(mapping.range.start, bytes));
    const size_t offset = text.find(syscall_instruction(thread.process->abi));
    if (offset != std::string_view::npos) return mapping.range.start + offset;
  }
  return {};
}

bool is_interrupt_stop(StopKind kind) {
  return kind == StopKind::Paused || kind == StopKind::JobControl;
}

bool is_system_call_stop(StopKind kind) {
  return kind == StopKind::SystemCall;
}

}  // namespace

RemoteCalls::RemoteCalls(Tracer& tracer, Thread& thread) : tracer_(tracer), thread_(thread) {
  AddressSpace& space = *thread.process->space;
  const auto mask = thread.state == RunState::Stopped ? thread.signal_mask() : std::nullopt;
  if (!mask || thread.stop == StopKind::Spawn) {
    obstacle_ = "the thread is not in a stop from which it can make a system call";
    return;
  }
  if (space.syscall_instruction == RuntimeAddress()) {
    space.syscall_instruction = find_syscall_instruction(thread);
  }
  if (space.syscall_instruction == RuntimeAddress()) obstacle_ = "its memory cannot be read";
  if (!obstacle_) check_seccomp();
  if (obstacle_) return;

  saved_mask_ = *mask;
  thread.set_signal_mask(UINT64_MAX);
  if (settle()) saved_registers_ = thread.registers();
  if (!saved_registers_) return;
  thread.leave_restartable_sequence(*saved_registers_);
  scratch_ = saved_registers_->sp() - kRedZone;
}

RemoteCalls::~RemoteCalls() {
  if (saved_registers_) {
    // Back in a settled stop, the kernel will restart the thread's own call as it was going to.
    if (thread_.state == RunState::Stopped && !is_settled(thread_.stop)) {
      ptrace(PTRACE_INTERRUPT, thread_.tid, nullptr, nullptr);
      run_until(PTRACE_CONT, is_interrupt_stop);
    }
    if (!saved_stack_.empty()) thread_.memory().write(scratch_, saved_stack_);
    if (thread_.state == RunState::Stopped) {
      thread_.set_registers(*saved_registers_);
      thread_.set_signal_mask(saved_mask_);
      // We may have used up an interrupt that somebody is waiting for.
      if (thread_.interrupt_pending) ptrace(PTRACE_INTERRUPT, thread_.tid, nullptr, nullptr);
    }
  }
  if (seccomp_is_suspended_) {
    ptrace(PTRACE_SETOPTIONS, thread_.tid, nullptr, tracer_.trace_options());
  }
}

void RemoteCalls::check_seccomp() {
  if (!has_own_seccomp_filter(thread_.tid)) return;
  seccomp_is_suspended_ = ptrace(PTRACE_SETOPTIONS, thread_.tid, nullptr,
                                 tracer_.trace_options() | PTRACE_O_SUSPEND_SECCOMP) == 0;
  if (!seccomp_is_suspended_) obstacle_ = kSeccompObstacle;
}

std::optional<std::string> foresee_remote_call_obstacle(pid_t tid) {
  const TaskStatus own = status_of(getpid());
  const bool can_suspend = own.has_capability(CAP_SYS_ADMIN) && own.seccomp_mode == 0;
  if (can_suspend || !has_own_seccomp_filter(tid)) return std::nullopt;
  return kSeccompObstacle;
}

bool RemoteCalls::settle() {
  if (is_settled(thread_.stop)) return true;
  auto registers = thread_.registers();
  if (registers && thread_.is_entering_call()) {
    // Skip the call, and leave the thread about to make it again.
    registers->set_call_result(registers->call_number());
    registers->set_call_number(-1);
    registers->raw.rip -= kSyscallInstructionSize;
    thread_.set_registers(*registers);
  }
  ptrace(PTRACE_INTERRUPT, thread_.tid, nullptr, nullptr);
  return run_until(PTRACE_CONT, is_interrupt_stop);
}

bool RemoteCalls::run_until(__ptrace_request request, bool (*is_wanted)(StopKind)) {
  do {
    // A signal passed on here is blocked, so it goes back into the queue; or it is SIGSTOP, whose
    // stop is reported again at the end.
    thread_.state = RunState::Running;
    ptrace(request, thread_.tid, nullptr, long{std::exchange(thread_.signal_to_deliver, 0)});
    const auto code = tracer_.await_stop(thread_.tid);
    if (!code) return false;
    thread_.enter_stop(*code);
    if (request == PTRACE_CONT && !is_wanted(thread_.stop)) {
      ptrace(PTRACE_INTERRUPT, thread_.tid, nullptr, nullptr);  // Any stop cancels the last one.
    }
  } while (!is_wanted(thread_.stop));
  return true;
}

Registers RemoteCalls::staged(std::string_view name,
                              std::initializer_list<uint64_t> arguments) const {
  Registers registers = *saved_registers_;
  const long number = syscall_number(registers.abi(), name);
  assert(number >= 0);
  registers.raw.rip = thread_.process->space->syscall_instruction.value;
  registers.raw.rsp = kStackPointer.value;
  registers.set_call_number(-1);
  registers.set_call_result(number);
  unsigned index = 0;
  for (const uint64_t argument : arguments) registers.set_call_argument(index++, argument);
  return registers;
}

int64_t RemoteCalls::call(std::string_view name, std::initializer_list<uint64_t> arguments) {
  if (obstacle_) return -EPERM;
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
  if (saved_registers_) saved_registers_ = staged(name, arguments);
}

std::optional<RuntimeAddress> RemoteCalls::push(std::span<const uint8_t> bytes) {
  if (!saved_registers_) return std::nullopt;
  const RuntimeAddress place((scratch_.value - bytes.size()) & ~uint64_t{15});
  std::vector<uint8_t> covered(scratch_ - place);
  if (!thread_.memory().read(place, covered) || !thread_.memory().write(place, bytes)) {
    return std::nullopt;
  }
  saved_stack_.insert(saved_stack_.begin(), covered.begin(), covered.end());
  scratch_ = place;
  return place;
}

}  // namespace sprof
