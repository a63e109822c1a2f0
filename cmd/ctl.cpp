#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "base/unicode.hpp"
#include "cmd/pid_argument.hpp"
#include "cmd/subcommands.hpp"
#include "worker/control.hpp"

namespace sprof {

Command ctl_command() {
  struct Arguments {
    std::string pid;
    std::string action;
  };
  const auto arguments = std::make_shared<Arguments>();
  return {.name = "ctl",
          .description = "Pause, resume, dump or clear a recording",
          .examples = R"(Example: one interval of a long run
  sprof run --paused ./server &
  sprof ctl $! resume; ./load-test; sprof ctl $! pause
  sprof ctl $! dump                    prints the name of the profile)",
          .options = {{"PID", "", &arguments->pid, "The profiled process, or sprof's own"},
                      {"ACTION",
                       "",
                       &arguments->action,
                       "pause, resume, dump or clear",
                       {"pause", "resume", "dump", "clear"}}},
          .action = [arguments] {
            if (arguments->action.empty()) {
              throw UsageError("usage: sprof ctl PID pause|resume|dump|clear");
            }
            const std::string reply =
                control_recording(parse_pid(arguments->pid), arguments->action);
            if (!reply.empty()) std::puts(displayable(reply).c_str());
            return 0;
          }};
}

}  // namespace sprof
