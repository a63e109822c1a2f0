#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/tell_user.hpp"
#include "cmd/command.hpp"
#include "cmd/recording_flags.hpp"
#include "report/top/live_screen.hpp"
#include "worker/front_end.hpp"
#include "worker/gcov_dump.hpp"
#include "worker/live_recording.hpp"
#include "worker/run_command.hpp"

namespace sprof {
namespace {

constexpr const char* kRunExamples = R"(Examples:
  sprof run ./app input.txt            where the CPU time goes
  sprof run --wall ./app               where the elapsed time goes, waiting included
  sprof run --calls '*' ./app          exact calls of each of its functions
  sprof run -o build.out make -j8      a whole tree of processes)";

constexpr const char* kAttachExamples = R"(Examples:
  sprof attach 1234                    until Ctrl-C
  sprof attach -d 10 1234 1235         two processes, for ten seconds
  sprof attach --wall -d 10 1234       what its threads are waiting for
  sprof attach --every 60 1234         a numbered profile each minute)";

constexpr const char* kTopExamples = R"(Examples:
  sprof top 1234           its hottest functions; Enter shows one's callers, q quits
  sprof top --wall 1234    what its threads are waiting for, too)";

// CLI11 leaves everything from the first plain word on as it is, and unknown options before that.
std::vector<std::string> target_words(const CLI::App& parser) {
  std::vector<std::string> words = parser.remaining();
  const auto first = std::ranges::find_if(words, [](const std::string& word) {
    return word == "--" || word.size() < 2 || word[0] != '-' || (word[1] >= '0' && word[1] <= '9');
  });
  if (first != words.begin()) throw CLI::ExtrasError(std::vector(words.begin(), first));
  if (first != words.end() && *first == "--") words.erase(first);
  return words;
}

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

int run_top(const RecordingFlags& flags, const std::string& process) {
  if (process.empty()) throw UsageError("no process to watch; try 'sprof top PID'");
  const RecordOptions record = flags.plan().record;
  if (record.frequency == 0) throw UsageError("top needs samples; leave out -F 0");
  const pid_t pid = parse_pid(process);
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

Command run_command() {
  Command command("run", "Run a command and profile it", kRunExamples);
  CLI::App& parser = *command.parser;
  const auto flags = std::make_shared<RecordingFlags>();
  const auto words = std::make_shared<std::vector<std::string>>();
  flags->declare(parser);
  parser.alias("record")->prefix_command();
  // For --help alone. A positional argument that took words would split "[a,b]".
  parser.add_option("COMMAND...", "The program and its arguments")->expected(0);
  parser.callback([&parser, words] { *words = target_words(parser); });
  command.usage_status = command.failure_status = kRunFailureStatus;
  command.action = [flags, words] {
    if (words->empty()) throw UsageError("no command to run; try 'sprof run ./app'");
    return run_and_record(flags->plan(), *words);
  };
  return command;
}

Command attach_command() {
  struct Arguments {
    RecordingFlags flags;
    bool gcov_dump = false;
    std::vector<std::string> pids;
  };
  Command command("attach", "Profile running processes, and leave them as they were",
                  kAttachExamples);
  CLI::App& parser = *command.parser;
  const auto arguments = std::make_shared<Arguments>();
  arguments->flags.declare(parser);
  begin_group(parser, "Coverage");
  parser.add_flag("--gcov-dump", arguments->gcov_dump,
                  "Only write the counters of a --coverage build to its own gcda files");
  parser.add_option("PID", arguments->pids, "The processes to profile")->type_name("")->take_all();
  command.action = [arguments] {
    const Plan plan = arguments->flags.plan();
    const std::vector<pid_t> pids = distinct_pids(arguments->pids);
    if (!arguments->gcov_dump) return attach_and_record(plan, pids);
    for (const pid_t pid : pids) dump_gcov_counters(pid, plan.quiet);
    return 0;
  };
  return command;
}

Command top_command() {
  Command command("top", "Watch where a running process spends its time", kTopExamples);
  const auto flags = std::make_shared<RecordingFlags>();
  const auto process = std::make_shared<std::string>();
  flags->declare_sampling(*command.parser, "Samples per second (997)");
  command.parser->add_option("PID", *process, "The process to watch")->type_name("");
  command.action = [flags, process] { return run_top(*flags, *process); };
  return command;
}

}  // namespace sprof
