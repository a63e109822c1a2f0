#include "runtimes/jit/code_log.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace sprof {

const std::string* CodeLog::intern(std::string_view name) {
  const auto [entry, is_new] = names_.emplace(name.substr(0, kLongestName));
  if (is_new) name_bytes_ += sizeof(std::string) + entry->size();
  return &*entry;
}

void CodeLog::add(JitCode code) {
  if (broken_off_at_) return;
  // Threads take their timestamps before the lock on the file.
  if (!code_.empty()) code.time.earliest = std::max(code.time.earliest, code_.back().time.earliest);
  if (code_.size() == kMostCode || name_bytes_ > kMostNameBytes) {
    return break_off(code.time.earliest,
                     fmt::format("it is over the limit of {} million entries or {} MiB of names",
                                 kMostCode / 1'000'000, kMostNameBytes >> 20));
  }
  code.range.end < code.range.start ? skip_entry() : code_.push_back(code);
}

void CodeLog::add_lines(JitCode& code, std::vector<JitLine> lines) {
  if (lines.size() > kMostLines - lines_.size()) {
    lacks_lines_ = true;
    return;
  }
  std::ranges::stable_sort(lines, {}, &JitLine::offset);
  code.first_line = static_cast<uint32_t>(lines_.size());
  code.line_count = static_cast<uint32_t>(lines.size());
  lines_.insert(lines_.end(), lines.begin(), lines.end());
}

void CodeLog::break_off(Instant time, std::string cause) {
  if (broken_off_at_) return;
  broken_off_at_ = time;
  cause_ = std::move(cause);
}

JitLine CodeLog::line_at(const JitCode& code, RuntimeAddress address) const {
  const auto lines = std::span(lines_).subspan(code.first_line, code.line_count);
  const auto next =
      std::ranges::upper_bound(lines, address - code.range.start, {}, &JitLine::offset);
  return next == lines.begin() ? JitLine() : *std::prev(next);
}

std::optional<std::string> CodeLog::problem() const {
  if (broken_off_at_) return cause_ + ", so it names nothing from then on";
  if (lacks_lines_) {
    return fmt::format("lines past the limit of {} million were left out", kMostLines / 1'000'000);
  }
  if (skipped_entries_ == 0) return std::nullopt;
  return fmt::format("{} of its entries made no sense, and were left out", skipped_entries_);
}

}  // namespace sprof
