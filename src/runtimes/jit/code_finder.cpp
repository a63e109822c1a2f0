#include "runtimes/jit/code_finder.hpp"

namespace sprof {
namespace {

constexpr size_t kMostJitAncestors = 16;

// The JVM tells its agents of code from a queue, when the code may already be running.
constexpr std::chrono::milliseconds kLatestDumpEntry(100);

bool are_rivals(const JitCode& code, const JitCode* other) {
  return other != nullptr && other->name != code.name;
}

bool is_past_its_end(const CodeLog& log, Moment& moment) {
  const std::optional<Instant> end = log.broken_off_at();
  return end && moment.has_reached(*end);
}

}  // namespace

CodeFinder::CodeFinder(JitProcess& process, const std::vector<RuntimeAddress>& sorted_addresses) {
  std::optional<Instant> fork;
  JitProcess* each = &process;
  for (size_t depth = 0; each != nullptr && depth <= kMostJitAncestors; ++depth) {
    each->finish();
    for (const CodeLog* log : {&each->dump(), &each->map()}) {
      if (log->code().empty()) continue;
      sources_.push_back({CodeIndex(*log, sorted_addresses), log == &each->map(), fork});
    }
    fork = each->origin().fork;
    each = each->origin().parent.get();
  }
}

CodeFinder::Finding CodeFinder::find(RuntimeAddress address, Moment& moment) const {
  Finding listed_later;
  for (const Source& source : sources_) {
    const CodeLog& log = source.index.log();
    Moment at_fork{source.fork.value_or(Instant())};
    Moment& then = source.fork ? at_fork : moment;
    if (is_past_its_end(log, then)) continue;
    const auto [previous, current, next, after_next] = source.index.at(address, then);
    if (current != nullptr && current->name != nullptr) {
      const bool is_settled = then.has_reached(current->time.latest);
      return {current->name, log.line_at(*current, address), false,
              !is_settled && are_rivals(*current, previous)};
    }
    if (source.fork || listed_later.name != nullptr || next == nullptr) continue;
    const bool is_imminent = then.has_reached(next->time.earliest - kLatestDumpEntry);
    if (!is_imminent && !source.is_map) continue;
    listed_later = {
        next->name, log.line_at(*next, address), !is_imminent,
        are_rivals(*next, after_next) && after_next->time.earliest <= next->time.latest};
  }
  return listed_later;
}

}  // namespace sprof
