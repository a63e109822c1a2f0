#include <csignal>
#include <memory>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/pid_argument.hpp"
#include "cmd/recording_flags.hpp"
#include "cmd/subcommands.hpp"
#include "report/top/live_screen.hpp"
#include "worker/live_recording.hpp"

namespace sprof {
namespace {

struct TopOptions {
  RecordingFlags flags;
  std::string pid;
};

int run_top(TopOptions& options) {
  if (options.pid.empty()) throw UsageError("no process to watch; try 'sprof top PID'");
  const RecordOptions record = options.flags.plan().record;
  if (record.frequency == 0) throw UsageError("top needs samples; leave out -F 0");
  const pid_t pid = parse_pid(options.pid);
  check_terminal_for_live_view();

  LiveRecording recording(record, pid);
  if (!recording.next()) return recording.finish();  // It has said why.
  bool has_ended = false;
  const int signal = show_live([&] {
    std::optional<Profile> profile = recording.next();
    has_ended = !profile;
    return profile;
  });
  const int status = recording.finish();
  if (signal != 0) std::raise(signal);
  if (has_ended && status == 0) tell_user(fmt::format("process {} has ended", pid));
  return status;
}

}  // namespace

Command top_command() {
  const auto options = std::make_shared<TopOptions>();
  Command command{.name = "top",
                  .description = "Watch where a running process spends its time",
                  .examples = R"(Examples:
  sprof top 1234           its hottest functions; Enter shows one's callers, q quits
  sprof top --wall 1234    what its threads are waiting for, too)",
                  .options = options->flags.options(),
                  .action = [options] { return run_top(*options); }};
  std::erase_if(command.options, [](const Option& option) {
    return option.names != "-F,--frequency" && option.names != "--clock" &&
           option.names != "--wall";
  });
  for (Option& option : command.options) {
    if (option.names == "-F,--frequency") option.help = "Samples per second (997)";
  }
  command.options.push_back({"PID", "", &options->pid, "The process to watch"});
  return command;
}

}  // namespace sprof
