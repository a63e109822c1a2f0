#include "runtimes/jit/jit_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <sstream>

#include "base/text.hpp"
#include "os/procfs.hpp"
#include "runtimes/jit/jitdump.hpp"
#include "runtimes/jit/perf_map.hpp"

namespace sprof {
namespace {

constexpr off_t kLargestJitFile = off_t{4} << 30;  // docs/languages.md states it.

// In nanoseconds since 1970; zero if the process has gone.
int64_t start_time_of(pid_t pid) {
  constexpr int kFieldsAfterName = 20;
  const std::string stat = read_file(proc_path(pid, "stat")).value_or("");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 1; field < kFieldsAfterName; ++field) fields >> skipped;
  int64_t ticks = 0;
  timespec uptime{};
  if (!(fields >> ticks) || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0) return 0;
  const nanoseconds age = std::chrono::seconds(uptime.tv_sec) + nanoseconds(uptime.tv_nsec) -
                          nanoseconds(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK) * ticks;
  return nanoseconds(std::chrono::system_clock::now().time_since_epoch() - age).count();
}

}  // namespace

bool is_jitdump_path(std::string_view path) {
  return path.ends_with(".dump") && file_name(path).starts_with("jit-");
}

JitProcess::JitProcess(pid_t pid, pid_t tid, Origin origin)
    : origin_(std::move(origin)),
      own_pid_(read_status(tid).value_or(TaskStatus{.pid_in_namespace = pid}).pid_in_namespace),
      start_time_(start_time_of(pid)),
      map_file_(std::make_unique<PerfMapParser>(map_)),
      dump_file_(std::make_unique<JitdumpParser>(dump_)) {
  if (read_link(proc_path(tid, "ns/mnt")) != read_link("/proc/self/ns/mnt")) {
    // Held open, since the map may be written just before the process and its root are gone.
    own_tmp_ = FileDescriptor::open(proc_path(tid, "root") + "/tmp", O_PATH | O_DIRECTORY);
    // In our own /tmp, the id that it has in its container may be another process's.
    if (!own_tmp_) own_pid_ = pid;
  }
  look();
}

std::string JitProcess::map_name() const {
  return fmt::format("perf-{}.map", own_pid_);
}

std::string JitProcess::dump_name() const {
  return fmt::format("jit-{}.dump", own_pid_);
}

bool JitProcess::awaits_dump(std::string_view path) const {
  return !dump_file_.is_open() && file_name(path) == dump_name();
}

void JitProcess::open_dump(FileDescriptor file) {
  lacks_dump_ = !file;
  dump_file_.open(std::move(file));
}

void JitProcess::open_map() {
  constexpr int64_t kClockSlack = 2'000'000'000;  // Some file systems keep only whole seconds.
  const std::string path = own_tmp_ ? map_name() : "/tmp/" + map_name();
  // Anyone can make a file of that name, and a link or a FIFO is no map.
  FileDescriptor file(openat(own_tmp_ ? own_tmp_.get() : AT_FDCWD, path.c_str(),
                             O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) {
    map_refusal_ = errno == ENOENT ? "" : errno_text(errno);
  } else if (!S_ISREG(status.st_mode)) {
    map_refusal_ = "it is not a regular file";
  } else if (version_of(status) < start_time_ - kClockSlack) {
    map_refusal_ = "it is older than the process, so an earlier one with that id left it";
  } else {
    map_refusal_.clear();
    map_file_.open(std::move(file));
  }
}

void JitProcess::look() {
  if (has_ended_) return;
  if (!map_file_.is_open() || (map_file_.is_deleted() && !map_file_.has_backlog())) open_map();
  map_file_.look();
  dump_file_.look();
}

void JitProcess::read(size_t& budget) {
  for (auto [file, log] : {std::pair(&map_file_, &map_), std::pair(&dump_file_, &dump_)}) {
    if (!log->broken_off_at()) file->read(budget);
    if (file->position() > kLargestJitFile) {
      log->break_off(log->code().empty() ? Instant() : log->code().back().time.latest,
                     fmt::format("it is over the limit of {} GiB", kLargestJitFile >> 30));
    }
    if (has_ended_ && (!file->has_backlog() || log->broken_off_at())) file->close();
  }
}

void JitProcess::end() {
  look();
  has_ended_ = true;
  own_tmp_.close();
}

void JitProcess::finish() {
  constexpr size_t kBytesAtOnce = 1 << 20;
  end();
  while (!is_finished()) {
    size_t budget = kBytesAtOnce;
    read(budget);
  }
}

std::vector<std::string> JitProcess::problems() const {
  std::vector<std::string> found;
  if (!map_refusal_.empty()) {
    found.push_back(fmt::format("/tmp/{} was not read: {}", map_name(), map_refusal_));
  }
  if (lacks_dump_) found.push_back(fmt::format("{} could not be opened", dump_name()));
  if (const auto problem = map_.problem()) {
    found.push_back(fmt::format("/tmp/{}: {}", map_name(), *problem));
  }
  if (const auto problem = dump_.problem()) {
    found.push_back(fmt::format("{}: {}", dump_name(), *problem));
  }
  return found;
}

}  // namespace sprof
