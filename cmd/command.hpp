#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace sprof {

// One option or positional argument, and the variable that receives it.
struct Option {
  // A bool is a flag; a vector repeats.
  using Target =
      std::variant<bool*, std::string*, std::vector<std::string>*, long*, std::optional<double>*>;

  std::string names;       // "-o,--output", or "FILE" for a positional argument.
  std::string value_name;  // Shown in --help; empty for a flag.
  Target target;
  std::string help;
  std::vector<std::string> choices;  // When not empty, the only values allowed.
};

// A subcommand as plain data, so that only main.cpp pays for compiling the parser.
// The variables that `options` point to live as long as `action`, which owns them.
struct Command {
  std::string name;
  std::string alias;
  std::string description;
  std::string examples;
  std::vector<Option> options;
  bool options_end_at_first_word = false;  // The last option, a vector, takes the rest verbatim.
  int usage_status = 2;    // Exit status for a UsageError or a command line that does not parse.
  int failure_status = 1;  // Exit status for any other Error.
  std::function<int()> action;
};

}  // namespace sprof
