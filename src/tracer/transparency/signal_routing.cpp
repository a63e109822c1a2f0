#include "tracer/transparency/signal_routing.hpp"

#include <sched.h>
#include <unistd.h>

#include "os/event_loop.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

constexpr int kFirstQueuedSignal = 32;  // Passing these on could change their order.

// Nothing marks a signal as being for the process, so this goes by what sends such signals.
bool was_sent_to_process(const siginfo_t& info) {
  const int signal = info.si_signo;
  if (signal >= kFirstQueuedSignal || signal == SIGPIPE || signal == SIGXFSZ) return false;
  // Sending these has effects of its own.
  if (signal == SIGCONT || signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN ||
      signal == SIGTTOU) {
    return false;
  }
  if (info.si_code == SI_USER || (signal == SIGCHLD && info.si_code > 0)) return true;
  return info.si_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT || signal == SIGHUP ||
                                       signal == SIGALRM || signal == SIGWINCH);
}

}  // namespace

void SignalRouting::let_others_take_signals(const Thread& thread) {
  const Instant end = now() + std::chrono::microseconds(300);
  while (thread.has_unblocked_signal(true) && now() < end) sched_yield();
}

bool SignalRouting::pass_to_main_thread(const Thread& thread, const siginfo_t& info) {
  const pid_t pid = thread.process->pid;
  if (thread.tid == pid || !was_sent_to_process(info) || !thread.process->is_traced_whole())
    return false;
  // The kernel offers SIGCHLD to the thread that made the child.
  if (info.si_signo == SIGCHLD && parents_.contains(thread.tid)) return false;
  const auto main = read_status(pid);
  const uint64_t bit = signal_bit(info.si_signo);
  if (!main || main->is_dead() || (main->caught_signals & bit) == 0 ||
      (main->blocked_signals & bit) != 0 || !send_signal(pid, pid, info.si_signo)) {
    return false;
  }
  passed_on_[{pid, info.si_signo}] = info;
  return true;
}

siginfo_t SignalRouting::original_of(const Thread& thread, const siginfo_t& info) {
  // From another pid namespace, we have no id.
  if (info.si_code != SI_TKILL || (info.si_pid != getpid() && info.si_pid != 0)) return info;
  const auto original = passed_on_.extract({thread.tid, info.si_signo});
  return original ? original.mapped() : info;
}

}  // namespace sprof
