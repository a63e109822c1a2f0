#include "tracer/seize.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <string_view>

#include "arch/x86/syscalls.hpp"
#include "base/signals.hpp"

namespace sprof {
namespace {

// The kernel restarts this call whatever a handler's flags say, so step over the restart.
void abandon_seize(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const std::string_view next(reinterpret_cast<const char*>(registers[REG_RIP]),
                              kSyscallInstructionSize);
  if (registers[REG_RAX] != SYS_ptrace || next != syscall_instruction(Abi::X86_64)) return;
  registers[REG_RIP] += kSyscallInstructionSize;
  registers[REG_RAX] = -EINTR;
}

timer_t make_alarm(int signal) {
  struct sigaction action {};
  action.sa_sigaction = abandon_seize;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(signal, &action, nullptr);
  mask_signals(SIG_UNBLOCK, {signal});
  sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = gettid();
  timer_t alarm{};
  timer_create(CLOCK_MONOTONIC, &event, &alarm);
  return alarm;
}

}  // namespace

int seize_unless_blocked(pid_t tid, long options) {
  constexpr timespec kPatience{.tv_nsec = 5'000'000};
  constexpr itimerspec kRinging{kPatience, kPatience};
  constexpr itimerspec kSilent{};
  thread_local timer_t alarm = make_alarm(SIGRTMAX);
  timer_settime(alarm, 0, &kRinging, nullptr);
  const int error = ptrace(PTRACE_SEIZE, tid, nullptr, options) == 0 ? 0 : errno;
  timer_settime(alarm, 0, &kSilent, nullptr);
  return error;
}

}  // namespace sprof
