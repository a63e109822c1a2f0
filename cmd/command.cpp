#include "cmd/command.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/quantities.hpp"
#include "base/text.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

template <typename Value>
CLI::Option* add_parsed(CLI::App& parser, const std::string& names, std::optional<Value>& value,
                        Result<Value> (*parse)(std::string_view), const std::string& help) {
  const auto store = [&value, parse, names](const std::string& text) {
    const Result<Value> parsed = parse(text);
    if (!parsed) throw CLI::ValidationError(names, parsed.reason());
    value = *parsed;
  };
  return parser.add_option_function<std::string>(names, store, help);
}

}  // namespace

Command::Command(const std::string& name, const std::string& description,
                 const std::string& examples)
    : parser(std::make_shared<CLI::App>(description, name)) {
  parser->footer(examples);
  parser->option_defaults()->take_last();
}

void begin_group(CLI::App& parser, const std::string& heading) {
  parser.option_defaults()->group(heading);
}

CLI::Option* add_repeatable(CLI::App& parser, const std::string& names,
                            std::vector<std::string>& values, const std::string& help) {
  return parser.add_option(names, values, help)->allow_extra_args(false)->take_all();
}

CLI::Option* add_duration(CLI::App& parser, const std::string& names,
                          std::optional<std::chrono::nanoseconds>& duration,
                          const std::string& help) {
  return add_parsed(parser, names, duration, parse_duration, help)->type_name("DURATION");
}

CLI::Option* add_bytes(CLI::App& parser, const std::string& names, std::optional<uint64_t>& bytes,
                       const std::string& help) {
  return add_parsed(parser, names, bytes, parse_bytes, help)->type_name("BYTES");
}

CLI::Option* add_choice(CLI::App& parser, const std::string& names, std::string& value,
                        const std::vector<std::string>& choices, const std::string& help) {
  return parser.add_option(names, value, help)
      ->type_name(fmt::format("{}", fmt::join(choices, "|")))
      ->check([choices](const std::string& given) {
        if (std::ranges::count(choices, given) > 0) return std::string();
        return fmt::format("'{}' is not one of {}", given, fmt::join(choices, ", "));
      });
}

pid_t parse_pid(const std::string& text) {
  const pid_t id = number_in<pid_t>(text).value_or(0);
  if (id <= 0) {
    throw UsageError("'{0}' is not a process id; 'pgrep {0}' finds one by name", text);
  }
  const auto status = read_status(id);
  if (!status) throw Error("no such process: {}; 'ps -e' lists those that are running", id);
  if (!live_thread_of(status->pid)) {
    throw Error("process {} has ended, and waits to be reaped; name a running one", id);
  }
  return status->pid;
}

}  // namespace sprof
