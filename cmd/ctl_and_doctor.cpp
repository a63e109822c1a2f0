#include <cstdio>

#include "base/error.hpp"
#include "base/unicode.hpp"
#include "cmd/command.hpp"
#include "record/doctor/checks.hpp"
#include "worker/control.hpp"

namespace sprof {

Command ctl_command() {
  Command command("ctl", "Pause, resume, dump or clear a recording",
                  R"(Example: one interval of a long run
  sprof run --paused ./server &
  sprof ctl $! resume; ./load-test; sprof ctl $! pause
  sprof ctl $! dump                    prints the name of the profile)");
  const auto process = std::make_shared<std::string>();
  const auto action = std::make_shared<std::string>();
  command.parser->add_option("PID", *process, "The profiled process, or sprof's own")
      ->type_name("");
  add_choice(*command.parser, "ACTION", *action, {"pause", "resume", "dump", "clear"},
             "pause, resume, dump or clear");
  command.action = [process, action] {
    if (action->empty()) throw UsageError("usage: sprof ctl PID pause|resume|dump|clear");
    const std::string reply = control_recording(parse_pid(*process), *action);
    if (!reply.empty()) std::puts(displayable(reply).c_str());
    return 0;
  };
  return command;
}

Command doctor_command() {
  Command command("doctor", "Say which clocks and probes work here, and why the others do not",
                  R"(Examples:
  sprof doctor                         for commands that sprof starts
  sprof doctor 1234                    for that process, which is left undisturbed)");
  const auto process = std::make_shared<std::string>();
  command.parser->add_option("PID", *process, "A running process")->type_name("");
  command.action = [process] {
    return print_doctor_report(process->empty() ? 0 : parse_pid(*process)) ? 0 : 1;
  };
  return command;
}

}  // namespace sprof
