#include "tracer/seize.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>
#include <optional>

#include "arch/x86/syscalls.hpp"
#include "base/signals.hpp"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

namespace sprof {
namespace {

// The kernel restarts this call whatever a handler's flags say, so step over the restart.
void abandon_seize(int /*signal*/, siginfo_t* /*info*/, void* context) {
  cancel_restart_of_call(SYS_ptrace, context);
}

std::optional<timer_t> make_alarm(int signal) {
  struct sigaction action {};
  action.sa_sigaction = abandon_seize;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(signal, &action, nullptr);
  mask_signals(SIG_UNBLOCK, {signal});
  sigevent event{.sigev_signo = signal, .sigev_notify = SIGEV_THREAD_ID};
  event.sigev_notify_thread_id = gettid();
  timer_t alarm{};
  if (timer_create(CLOCK_MONOTONIC, &event, &alarm) != 0) return std::nullopt;
  return alarm;
}

}  // namespace

int seize_unless_blocked(pid_t tid, long options) {
  constexpr timespec kPatience{.tv_nsec = 5'000'000};
  constexpr itimerspec kRinging{kPatience, kPatience};
  constexpr itimerspec kSilent{};
  // Without a timer, only a process that is in exec at this very moment would make us wait.
  thread_local const std::optional<timer_t> alarm = make_alarm(SIGRTMAX);
  if (alarm) timer_settime(*alarm, 0, &kRinging, nullptr);
  const int error = ptrace(PTRACE_SEIZE, tid, nullptr, options) == 0 ? 0 : errno;
  if (alarm) timer_settime(*alarm, 0, &kSilent, nullptr);
  return error;
}

}  // namespace sprof
