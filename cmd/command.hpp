#pragma once

#include <sys/types.h>
#include <CLI/CLI.hpp>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sprof {

// A subcommand: its parser, and what it then does. `action` owns the variables that `parser` fills.
struct Command {
  Command(const std::string& name, const std::string& description, const std::string& examples);

  std::shared_ptr<CLI::App> parser;
  std::function<int()> action;
  int usage_status = 2;    // Exit status for a UsageError or a command line that does not parse.
  int failure_status = 1;  // Exit status for any other Error.
};

Command run_command();
Command attach_command();
Command top_command();
Command report_command();
Command diff_command();
Command ctl_command();
Command doctor_command();

// Rewrites a command line in the form of glibc's sprof as ours; leaves any other alone.
std::vector<std::string> translate_glibc_form(std::vector<std::string> arguments);

// The options that are declared next go under this heading in --help.
void begin_group(CLI::App& parser, const std::string& heading);

// An option that takes one word each time that it is given. CLI11's own would go on to take the
// files, and split "[a,b]".
CLI::Option* add_repeatable(CLI::App& parser, const std::string& names,
                            std::vector<std::string>& values, const std::string& help);

// A number that may be absent. CLI11's own takes an empty word, as from an unset shell variable,
// for an absent option.
template <typename Number>
CLI::Option* add_number(CLI::App& parser, const std::string& names, std::optional<Number>& number,
                        const std::string& help) {
  return parser.add_option_function<Number>(
      names, [&number](Number given) { number = given; }, help);
}

// Options that take a DURATION, such as 20ms, and BYTES, such as 512k.
CLI::Option* add_duration(CLI::App& parser, const std::string& names,
                          std::optional<std::chrono::nanoseconds>& duration,
                          const std::string& help);
CLI::Option* add_bytes(CLI::App& parser, const std::string& names, std::optional<uint64_t>& bytes,
                       const std::string& help);

// An option that takes one of `choices`.
CLI::Option* add_choice(CLI::App& parser, const std::string& names, std::string& value,
                        const std::vector<std::string>& choices, const std::string& help);

// The process that a PID argument names; a thread's id stands for its process. Or an Error.
pid_t parse_pid(const std::string& text);

}  // namespace sprof
