#include "worker/front_end.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "base/tell_user.hpp"
#include "os/refusals.hpp"
#include "sampling/prof_timer.hpp"
#include "worker/group_signal_monitor.hpp"
#include "worker/worker.hpp"

namespace sprof {
namespace {

// Otherwise a descriptor of ours could be taken for a standard stream that was closed.
void occupy_closed_standard_streams() {
  for (int descriptor = 0; descriptor >= 0;) {
    descriptor = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (descriptor > STDERR_FILENO) return void(close(descriptor));
  }
}

// The monitor is left too, as it is ended by its id.
void reap_children_except(pid_t worker) {
  for (const pid_t child : list_children(getpid())) {
    const TaskStatus status = status_of(child);
    if (child != worker && status.is_dead() && status.name != GroupSignalMonitor::kName) {
      ChildEvents::collect(child, false);
    }
  }
}

// The shell learns that its job has stopped only if we stop, by the same signal.
void stop_as_a_job(int signal) {
  sigset_t pending;
  sigpending(&pending);
  if (sigismember(&pending, SIGCONT) != 0) return;
  raise(signal);
  mask_signals(SIG_UNBLOCK, {signal});
  mask_signals(SIG_BLOCK, {signal});
}

}  // namespace

WorkerProcess WorkerProcess::start(Plan plan, int failure_status, const Work& work) {
  occupy_closed_standard_streams();
  FileDescriptor undo_log;
  if (plan.record.clock == ClockKind::Itimer) {
    undo_log = FileDescriptor(memfd_create("sprof-undo", MFD_CLOEXEC));
    if (!undo_log) throw Error("cannot create a memory file: {}", errno_text(errno));
    plan.record.undo_log = undo_log.get();
  }
  // Where only an ancestor may trace, the worker's orphans must come to us.
  if ((undo_log || plan.rescue) && explain_yama(false)) prctl(PR_SET_CHILD_SUBREAPER, 1);
  const InheritedSignals signals = InheritedSignals::take_over();
  auto [ours, theirs] = Channel::pair();
  const pid_t pid = fork();
  if (pid < 0) throw Error("cannot start a process: {}", errno_text(errno));
  if (pid > 0) return {pid, std::move(ours), signals, std::move(undo_log), plan.rescue};

  ours.close();
  try {
    _exit(work(plan, theirs, signals));
  } catch (const LaunchError& error) {
    tell_user(error.what());
    _exit(error.status);
  } catch (const std::exception& error) {
    tell_user(cause_of(error));
    _exit(failure_status);
  }
}

int WorkerProcess::finish() const {
  const int status = wait_for_exit(pid);
  // It was killed, or may have lacked the means to undo everything.
  if (status != 0) mask_signals(SIG_BLOCK, {SIGCHLD});
  if (rescue && status != 0) {
    for (const std::string& note : rescue()) tell_user(note);
  }
  if (undo_log && status != 0) {
    for (const std::string& note : undo_logged_prof_timers(undo_log.get())) tell_user(note);
  }
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  throw Error(
      "the recording process died ({}); 'sprof report' shows its last checkpoint, if there is one",
      strsignal(WTERMSIG(status)));
}

void WorkerProcess::wait_for_message(const std::function<void(int)>& handle) const {
  sigset_t all;
  sigfillset(&all);
  const FileDescriptor arrivals(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK));
  std::array<pollfd, 2> ready{{{channel.descriptor(), POLLIN}, {arrivals.get(), POLLIN}}};
  while (ready[0].revents == 0) {
    poll(ready.data(), ready.size(), -1);
    signalfd_siginfo info{};
    if (ready[0].revents != 0 || read(arrivals.get(), &info, sizeof info) <= 0) continue;
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD) {
      if (undo_log || rescue) reap_children_except(pid);
      continue;
    }
    handle(signal);
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU) stop_as_a_job(signal);
  }
}

bool asks_us_to_end(int signal) {
  if (signal != SIGHUP) return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT;
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler != SIG_IGN;  // As under nohup.
}

WorkerProcess start_attach_worker(const Plan& plan, const std::vector<pid_t>& pids) {
  return WorkerProcess::start(
      plan, EXIT_FAILURE,
      [&](const Plan& own_plan, const Channel& front_end, const InheritedSignals&) {
        // Never destroyed: the process ends here, and tearing down takes time.
        Worker& worker = *new Worker(own_plan, front_end, pids.front());
        worker.record([&](Recorder& recorder) { recorder.attach(pids); });
        return worker.save() ? EXIT_SUCCESS : EXIT_FAILURE;
      });
}

int attach_and_record(const Plan& plan, const std::vector<pid_t>& pids) {
  const WorkerProcess worker = start_attach_worker(plan, pids);
  worker.wait_for_message([&](int signal) {
    if (asks_us_to_end(signal)) worker.channel.hang_up();
  });
  return worker.finish();
}

void release_standard_streams(bool keeps_output) {
  const FileDescriptor nothing = FileDescriptor::open("/dev/null", O_RDWR);
  dup2(nothing.get(), STDIN_FILENO);
  if (!keeps_output) dup2(nothing.get(), STDOUT_FILENO);
}

}  // namespace sprof
