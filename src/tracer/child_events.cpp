#include "tracer/child_events.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/signals.hpp"

namespace sprof {

ChildEvents::ChildEvents() {
  const sigset_t child_signal = signal_set({SIGCHLD});
  signals_ = FileDescriptor(signalfd(-1, &child_signal, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_) throw Error("cannot watch child processes: {}", errno_text(errno));
}

pid_t ChildEvents::acknowledge() {
  signalfd_siginfo info{};
  return read(signals_.get(), &info, sizeof info) > 0 ? static_cast<pid_t>(info.ssi_pid) : 0;
}

void ChildEvents::sleep(nanoseconds limit) {
  pollfd readable{.fd = signals_.get(), .events = POLLIN};
  const timespec timeout{.tv_nsec = limit.count()};
  ppoll(&readable, 1, &timeout, nullptr);
  acknowledge();
}

std::optional<ChildEvent> ChildEvents::peek(pid_t only) {
  ChildEvent event;
  // Ptrace stops are reported without WSTOPPED, which would add those of untraced children.
  waitid(only == 0 ? P_ALL : P_PID, static_cast<id_t>(only), &event.info,
         WEXITED | WNOHANG | WNOWAIT | __WALL);
  if (event.tid() == 0) return std::nullopt;
  return event;
}

bool ChildEvents::can_wait_for(pid_t tid) {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(tid), &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

void ChildEvents::collect(pid_t tid, bool is_stop) {
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(tid), &info, (is_stop ? WSTOPPED : WEXITED) | WNOHANG | __WALL);
}

std::optional<CpuTimes> final_usage(pid_t child) {
  siginfo_t info{};
  rusage usage{};
  // Only the raw system call gives the usage without reaping.
  syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, &usage);
  if (info.si_pid != child) return std::nullopt;
  const auto duration = [](timeval time) {
    return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
  };
  return CpuTimes{duration(usage.ru_utime) + duration(usage.ru_stime), duration(usage.ru_stime)};
}

int wait_for_exit(pid_t child) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    throw Error("cannot wait for process {}: {}", child, errno_text(errno));
  }
  return status;
}

int wait_status_of(const siginfo_t& exit) {
  return exit.si_code == CLD_EXITED ? W_EXITCODE(exit.si_status, 0) : W_EXITCODE(0, exit.si_status);
}

}  // namespace sprof
