#include "cmd/pid_argument.hpp"

#include <charconv>

#include "base/error.hpp"
#include "os/procfs.hpp"

namespace sprof {

pid_t parse_pid(const std::string& text) {
  pid_t id = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), id);
  if (error != std::errc() || end != text.data() + text.size() || id <= 0) {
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
