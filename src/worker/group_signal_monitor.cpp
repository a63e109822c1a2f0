#include "worker/group_signal_monitor.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/signals.hpp"
#include "tracer/child_events.hpp"

namespace sprof {

GroupSignalMonitor::GroupSignalMonitor(int worker_channel) {
  auto [ours, theirs] = Channel::pair();
  pid_ = fork();
  if (pid_ != 0) {
    channel_ = std::move(ours);
    return;
  }
  // Under another name, or a kill by name would pass for one of the group.
  prctl(PR_SET_NAME, kName);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  ours.close();
  close(worker_channel);
  while (const auto question = theirs.receive()) {
    const sigset_t asked = signal_set({std::stoi(*question)});
    // timeout(1), for one, signals its child and then, a moment later, the group.
    const timespec moment{.tv_nsec = 10'000'000};
    theirs.send(sigtimedwait(&asked, nullptr, &moment) > 0 ? "yes" : "no");
  }
  _exit(0);
}

void GroupSignalMonitor::stop() const {
  if (pid_ > 0 && kill(pid_, SIGKILL) == 0) wait_for_exit(pid_);
}

bool GroupSignalMonitor::also_received(int signal) const {
  constexpr std::chrono::seconds kTimeout(1);
  if (pid_ < 0) return false;
  while (channel_.is_readable_within({}) && channel_.receive())
    continue;  // Answers that came late.
  channel_.send(std::to_string(signal));
  return channel_.is_readable_within(kTimeout) && channel_.receive() == "yes";
}

}  // namespace sprof
