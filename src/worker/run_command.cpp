#include "worker/run_command.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include "base/signals.hpp"
#include "base/tell_user.hpp"
#include "base/text.hpp"
#include "record/real_program.hpp"
#include "worker/front_end.hpp"
#include "worker/group_signal_monitor.hpp"
#include "worker/worker.hpp"

namespace sprof {
namespace {

// The worker tells the front end two numbers: the target's process id, then its wait status.
int record_command(const Plan& plan, const std::vector<std::string>& words,
                   const std::string& program, const Channel& front_end,
                   const InheritedSignals& signals) {
  if (plan.record.waits_for_children) prctl(PR_SET_CHILD_SUBREAPER, 1);
  Launch launch(program, words, signals);
  release_standard_streams(is_stream(plan.output) && plan.output != "/dev/null");
  // Never destroyed: the process ends here, and tearing down takes time.
  Worker& worker = *new Worker(plan, front_end, launch.pid());
  front_end.send(std::to_string(launch.pid()));
  worker.record([&](Recorder& recorder) {
    const auto binary = file_name(plan.output) == "gmon.out"
                            ? open_program(program_of_command(program, words))
                            : nullptr;
    recorder.prepare(launch, words);
    if (binary && profiles_itself(*binary)) worker.files().make_way_for_target();
    launch.let_go();
  });
  std::optional<int> status = worker.launch_status();
  if (status) launch.check_exec();
  const bool has_saved = worker.save();
  if (!status) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (worker.front_end_has_gone() || front_end.is_readable_within({})) return kRunFailureStatus;
    status = wait_for_exit(launch.pid());
    launch.check_exec();
    worker.save_again_if_overwritten();
  }
  if (has_saved) front_end.send(std::to_string(*status));
  return kRunFailureStatus;
}

int end_as(int wait_status) {
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  const int fatal = WTERMSIG(wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // A core of ours would overwrite the target's.
  std::signal(fatal, SIG_DFL);
  mask_signals(SIG_UNBLOCK, {fatal});
  raise(fatal);
  return 128 + fatal;
}

int run_front_end(const Plan& plan, const std::vector<std::string>& words) {
  const std::string program = find_program(words.front());
  const WorkerProcess worker = WorkerProcess::start(
      plan, kRunFailureStatus,
      [&](const Plan& own_plan, const Channel& channel, const InheritedSignals& signals) {
        return record_command(own_plan, words, program, channel, signals);
      });
  release_standard_streams();
  const auto target = worker.channel.receive();
  if (!target) return worker.finish();
  const GroupSignalMonitor monitor(worker.channel.descriptor());
  worker.wait_for_message([&](int signal) {
    const pid_t pid = std::stoi(*target);
    const bool has_it = monitor.also_received(signal) && getpgid(pid) == getpgrp();
    // The parent is checked since the id of a target that has ended may be another's by now.
    if (status_of(pid).parent == worker.pid) {
      if (!has_it) kill(pid, signal);
    } else if (asks_us_to_end(signal)) {
      worker.channel.hang_up();  // Only the command's descendants are left.
    }
  });
  monitor.stop();
  const auto status = worker.channel.receive();
  const int own_status = worker.finish();
  return status ? end_as(std::stoi(*status)) : own_status;
}

}  // namespace

int run_and_record(const Plan& plan, const std::vector<std::string>& words) try {
  return run_front_end(plan, words);
} catch (const LaunchError& error) {
  tell_user(error.what());
  return error.status;
}

}  // namespace sprof
