#include <unistd.h>

#include <algorithm>

#include "cmd/pid_argument.hpp"
#include "cmd/recording_flags.hpp"
#include "cmd/subcommands.hpp"
#include "worker/front_end.hpp"
#include "worker/gcov_dump.hpp"

namespace sprof {
namespace {

std::vector<pid_t> distinct_pids(const std::vector<std::string>& names) {
  if (names.empty()) throw UsageError("no process to attach to; try 'sprof attach PID'");
  std::vector<pid_t> pids;
  for (const std::string& name : names) {
    const pid_t pid = parse_pid(name);
    if (pid == getpid()) throw Error("process {} is this sprof; name another", pid);
    if (std::find(pids.begin(), pids.end(), pid) == pids.end()) pids.push_back(pid);
  }
  return pids;
}

int attach_to(const Plan& plan, const std::vector<pid_t>& pids) {
  const WorkerProcess worker = start_attach_worker(plan, pids);
  worker.wait_for_message([&](int signal) {
    if (asks_us_to_end(signal)) worker.channel.hang_up();
  });
  return worker.finish();
}

}  // namespace

Command attach_command() {
  struct Arguments {
    RecordingFlags flags;
    bool gcov_dump = false;
    std::vector<std::string> pids;
  };
  const auto arguments = std::make_shared<Arguments>();
  Command command{.name = "attach",
                  .description = "Profile running processes, and leave them as they were",
                  .examples = R"(Examples:
  sprof attach 1234                    until Ctrl-C
  sprof attach -d 10 1234 1235         two processes, for ten seconds
  sprof attach --wall -d 10 1234       what its threads are waiting for
  sprof attach --every 60 1234         a numbered profile each minute)",
                  .options = arguments->flags.options()};
  command.options.push_back(
      {"--gcov-dump", "", &arguments->gcov_dump,
       "Only write the counters of a --coverage build to its own gcda files"});
  command.options.push_back({"PID", "", &arguments->pids, "The processes to profile"});
  command.action = [arguments] {
    const Plan plan = arguments->flags.plan();
    const std::vector<pid_t> pids = distinct_pids(arguments->pids);
    if (!arguments->gcov_dump) return attach_to(plan, pids);
    for (const pid_t pid : pids) dump_gcov_counters(pid, plan.quiet);
    return 0;
  };
  return command;
}

}  // namespace sprof
