#include "base/progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/file_descriptor.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kFirstUpdate(250);
constexpr std::chrono::milliseconds kUpdatePeriod(100);

struct Display {
  pid_t process = 0;
  std::function<bool()> may_write;
};

Display& display() {
  static Display only;
  return only;
}

}  // namespace

void Progress::show_while(std::function<bool()> may_write) {
  display() = {getpid(), std::move(may_write)};
}

// Wrapping is turned off meanwhile, since a carriage return goes back only one row.
void Progress::replace_line(std::string_view text) {
  const std::string line =
      text.empty() ? "" : fmt::format("\x1b[?7lsprof: {}\x1b[?7h", displayable(text));
  write_all(STDERR_FILENO, "\r\x1b[K" + line);
}

Progress::Progress(std::string work, size_t steps)
    : work_(std::move(work)),
      steps_(steps),
      next_update_(std::chrono::steady_clock::now() + kFirstUpdate) {}

Progress::~Progress() {
  if (is_shown_ && display().may_write()) replace_line("");
}

void Progress::step() {
  ++done_;
  const auto time = std::chrono::steady_clock::now();
  if (time < next_update_) return;
  next_update_ = time + kUpdatePeriod;
  if (display().process != getpid() || !display().may_write()) return;
  replace_line(fmt::format("{}: {}%", work_, 100 * done_ / std::max(steps_, done_)));
  is_shown_ = true;
}

}  // namespace sprof
