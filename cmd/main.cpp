#include <fmt/ranges.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/subcommands.hpp"

namespace sprof {
namespace {

constexpr int kUsageStatus = 2;
constexpr size_t kChoicesInUsage = 5;
constexpr const char* kExamples = R"(Examples:
  sprof run ./app --its-own-option    profile a command
  sprof attach -d 10 1234             profile a running process for ten seconds
  sprof report                        show where the time went
  sprof report --graph                the same, with callers and callees

'sprof COMMAND --help' lists the options of a command; 'man sprof' is the manual.)";

CLI::Option* declare(CLI::App& app, const Option& option, bool* flag) {
  return app.add_flag(option.names, *flag, option.help);
}

CLI::Option* declare(CLI::App& app, const Option& option, std::optional<double>* number) {
  return app.add_option_function<double>(
      option.names, [number](double value) { *number = value; }, option.help);
}

template <typename Value>
CLI::Option* declare(CLI::App& app, const Option& option, Value* value) {
  return app.add_option(option.names, *value, option.help);
}

void declare(CLI::App& app, const Option& option) {
  CLI::Option* declared =
      std::visit([&](auto* target) { return declare(app, option, target); }, option.target);
  declared->type_name(option.value_name);
  if (option.names.starts_with('-')) {
    const bool repeats = std::holds_alternative<std::vector<std::string>*>(option.target);
    declared->allow_extra_args(false);
    declared->multi_option_policy(repeats ? CLI::MultiOptionPolicy::TakeAll
                                          : CLI::MultiOptionPolicy::TakeLast);
  }
  if (option.choices.empty()) return;
  if (option.choices.size() <= kChoicesInUsage) {
    declared->type_name(fmt::format("{}", fmt::join(option.choices, "|")));
  }
  declared->check([choices = option.choices](const std::string& value) {
    if (std::find(choices.begin(), choices.end(), value) != choices.end()) return std::string();
    return fmt::format("'{}' is not one of {}", value, fmt::join(choices, ", "));
  });
}

int fail(const std::string& message, int status) {
  tell_user(message);
  return status;
}

// The number of arguments, from the subcommand's name on, that are sprof's own. The parser never
// sees the rest: it would expand "[a,b]" and take "--" or "++" for itself.
size_t own_argument_count(const Command& command, const std::vector<std::string>& arguments) {
  const auto takes_value = [&](const std::string& name) {
    return std::any_of(command.options.begin(), command.options.end(), [&](const Option& option) {
      return !std::holds_alternative<bool*>(option.target) &&
             ("," + option.names + ",").find("," + name + ",") != std::string::npos;
    });
  };
  size_t index = 1;
  for (; index < arguments.size(); ++index) {
    const std::string& word = arguments[index];
    if (word == "--" || word.size() < 2 || word[0] != '-') break;
    if (word[1] == '-') {
      if (takes_value(word)) ++index;
      continue;
    }
    size_t letter = 1;
    while (letter < word.size() && !takes_value({'-', word[letter]})) ++letter;
    if (letter + 1 == word.size()) ++index;
  }
  return std::min(index, arguments.size());
}

// Hands the target's command line to the last option, and leaves sprof's own arguments.
void take_target_words(const Command& command, std::vector<std::string>& arguments) {
  const size_t own = own_argument_count(command, arguments);
  auto& words = *std::get<std::vector<std::string>*>(command.options.back().target);
  words.assign(arguments.begin() + static_cast<ptrdiff_t>(own), arguments.end());
  if (!words.empty() && words[0] == "--") words.erase(words.begin());
  arguments.resize(own);
}

int perform(const Command& command) try {
  return command.action();
} catch (const UsageError& error) {
  return fail(error.what(), command.usage_status);
} catch (const std::exception& error) {
  return fail(error.what(), command.failure_status);
}

int run_main(std::vector<std::string> arguments) {
  const std::vector<Command> commands = {run_command(),   attach_command(), report_command(),
                                         diff_command(),  top_command(),    ctl_command(),
                                         doctor_command()};

  CLI::App app("sprof shows where a program's time goes, with no rebuild or preload.", "sprof");
  app.set_version_flag("-V,--version", "sprof " SPROF_VERSION);
  app.require_subcommand(1);
  const Command* chosen = nullptr;
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.description);
    if (!command.alias.empty()) subcommand->alias(command.alias);
    subcommand->footer(command.examples);
    for (const Option& option : command.options) declare(*subcommand, option);
    if (!arguments.empty() && subcommand->check_name(arguments[0])) chosen = &command;
  }
  app.footer(kExamples);
  if (arguments.empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kUsageStatus;
  }
  if (chosen == nullptr && !arguments[0].starts_with('-')) {
    return fail(fmt::format("'{0}' is not a sprof command; to profile it, type 'sprof run {0}', or "
                            "see 'sprof --help'",
                            arguments[0]),
                kUsageStatus);
  }

  if (chosen != nullptr && chosen->options_end_at_first_word) take_target_words(*chosen, arguments);
  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return fail(fmt::format("{}; see 'sprof {}--help'", error.what(),
                            chosen != nullptr ? chosen->name + " " : ""),
                chosen != nullptr ? chosen->usage_status : kUsageStatus);
  }
  if (chosen == nullptr) return fail("the command comes first; see 'sprof --help'", kUsageStatus);
  return perform(*chosen);
}

}  // namespace
}  // namespace sprof

int main(int argc, char** argv) try {
  return sprof::run_main(sprof::translate_glibc_form({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  return sprof::fail(error.what(), 1);
}
