#include <fmt/ranges.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/signals.hpp"
#include "base/tell_user.hpp"
#include "base/text.hpp"
#include "cmd/recording_flags.hpp"
#include "cmd/subcommands.hpp"
#include "record/real_program.hpp"
#include "worker/front_end.hpp"
#include "worker/group_witness.hpp"
#include "worker/worker.hpp"

namespace sprof {
namespace {

constexpr int kOwnFailure = 125;

// The worker tells the front end two numbers: the target's process id, then its wait status.
int record_command(const Plan& plan, const std::vector<std::string>& words,
                   const std::string& program, const Channel& front_end,
                   const InheritedSignals& signals) {
  if (plan.record.waits_for_children) prctl(PR_SET_CHILD_SUBREAPER, 1);
  Launch launch(program, words, signals);
  let_go_of_standard_streams(is_stream(plan.output) && plan.output != "/dev/null");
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
    if (worker.front_end_has_gone() || front_end.is_readable_within(0)) return kOwnFailure;
    status = wait_for_exit(launch.pid());
    launch.check_exec();
    worker.save_again_if_overwritten();
  }
  if (has_saved) front_end.send(std::to_string(*status));
  return kOwnFailure;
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
      plan, kOwnFailure,
      [&](const Plan& own_plan, const Channel& channel, const InheritedSignals& signals) {
        return record_command(own_plan, words, program, channel, signals);
      });
  let_go_of_standard_streams();
  const auto target = worker.channel.receive();
  if (!target) return worker.finish();
  const GroupWitness witness(worker.channel.descriptor());
  worker.wait_for_message([&](int signal) {
    const pid_t pid = std::stoi(*target);
    const bool has_it = witness.also_received(signal) && getpgid(pid) == getpgrp();
    // The parent is checked since the id of a target that has ended may be another's by now.
    if (status_of(pid).parent == worker.pid) {
      if (!has_it) kill(pid, signal);
    } else if (asks_us_to_end(signal)) {
      worker.channel.hang_up();  // Only the command's descendants are left.
    }
  });
  witness.dismiss();
  const auto status = worker.channel.receive();
  const int own_status = worker.finish();
  return status ? end_as(std::stoi(*status)) : own_status;
}

}  // namespace

Command run_command() {
  struct Arguments {
    RecordingFlags flags;
    std::vector<std::string> words;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command{.name = "run",
                  .alias = "record",
                  .description = "Run a command and profile it",
                  .examples = R"(Examples:
  sprof run ./app input.txt            where the CPU time goes
  sprof run --wall ./app               where the elapsed time goes, waiting included
  sprof run --calls '*' ./app          exact calls of each of its functions
  sprof run -o build.out make -j8      a whole tree of processes)",
                  .options = arguments->flags.options(),
                  .options_end_at_first_word = true,
                  .usage_status = kOwnFailure,
                  .failure_status = kOwnFailure};
  command.options.push_back({"COMMAND", "", &arguments->words, "The program and its arguments"});
  command.action = [arguments] {
    if (arguments->words.empty()) throw UsageError("no command to run; try 'sprof run ./app'");
    try {
      return run_front_end(arguments->flags.plan(), arguments->words);
    } catch (const LaunchError& error) {
      tell_user(error.what());
      return error.status;
    }
  };
  return command;
}

}  // namespace sprof
