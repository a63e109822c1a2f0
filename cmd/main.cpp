#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/tell_user.hpp"
#include "cmd/command.hpp"
#include "os/terminal.hpp"

namespace sprof {
namespace {

constexpr int kUsageStatus = 2;
constexpr const char* kExamples = R"(Examples:
  sprof run ./app --its-own-option    profile a command
  sprof attach -d 10 1234             profile a running process for ten seconds
  sprof report                        show where the time went
  sprof report --graph                the same, with callers and callees

'sprof COMMAND --help' lists the options of a command; 'man sprof' is the manual.)";

int fail(const std::string& message, int status) {
  tell_user(message);
  return status;
}

// Gives an exit status if that is the end: help was asked for, or the arguments are wrong.
std::optional<int> parse(CLI::App& parser, std::vector<std::string> arguments,
                         int usage_status) try {
  std::reverse(arguments.begin(), arguments.end());
  parser.parse(arguments);
  return std::nullopt;
} catch (const CLI::Success& help_or_version) {
  return parser.exit(help_or_version);
} catch (const CLI::ParseError& error) {
  return fail(fmt::format("{}; see '{} --help'", error.what(), parser.get_name()), usage_status);
}

// A command is parsed on its own: as CLI11's subcommand it would end at "--" or "++".
int perform(const Command& command, const std::vector<std::string>& arguments) try {
  command.parser->name("sprof " + command.parser->get_name());
  const std::optional<int> status = parse(*command.parser, arguments, command.usage_status);
  Progress::show_while([] { return can_show_progress(getpid()); });
  return status ? *status : command.action();
} catch (const UsageError& error) {
  return fail(error.what(), command.usage_status);
} catch (const std::exception& error) {
  return fail(cause_of(error), command.failure_status);
}

int run_main(const std::vector<std::string>& arguments) {
  const std::vector<Command> commands = {run_command(),   attach_command(), report_command(),
                                         diff_command(),  top_command(),    ctl_command(),
                                         doctor_command()};
  for (const Command& command : commands) {
    if (!arguments.empty() && command.parser->check_name(arguments[0])) {
      return perform(command, {arguments.begin() + 1, arguments.end()});
    }
  }

  CLI::App parser("sprof shows where a program's time goes, with no rebuild or preload.", "sprof");
  parser.set_version_flag("-V,--version", "sprof " SPROF_VERSION);
  parser.require_subcommand(1);
  parser.footer(kExamples);
  for (const Command& command : commands) parser.add_subcommand(command.parser);
  if (arguments.empty()) {
    std::fputs(parser.help().c_str(), stderr);
    return kUsageStatus;
  }
  if (!arguments[0].starts_with('-')) {
    return fail(fmt::format("'{0}' is not a sprof command; to profile it, type 'sprof run {0}', or "
                            "see 'sprof --help'",
                            arguments[0]),
                kUsageStatus);
  }
  const std::optional<int> status = parse(parser, arguments, kUsageStatus);
  return status ? *status : fail("the command comes first; see 'sprof --help'", kUsageStatus);
}

}  // namespace
}  // namespace sprof

int main(int argc, char** argv) try {
  return sprof::run_main(sprof::translate_glibc_form({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  return sprof::fail(sprof::cause_of(error), 1);
}
