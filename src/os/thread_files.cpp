#include "os/thread_files.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "os/procfs.hpp"

namespace sprof {
namespace {

bool descriptors_are_plentiful(int newest) {
  static const size_t limit = descriptor_limit();
  return static_cast<size_t>(newest) < limit / 2;
}

uint64_t next_number(const char*& text) {
  char* end = nullptr;
  const uint64_t number = std::strtoull(text, &end, 0);
  text = end;
  return number;
}

std::optional<uint64_t> number_after(const char* text, const char* label) {
  text = std::strstr(text, label);
  if (text == nullptr) return std::nullopt;
  text += std::strlen(label);
  return next_number(text);
}

Sleep parse_sleep(const char* text) {
  Sleep sleep{.call_number = static_cast<long>(next_number(text))};
  if (sleep.call_number >= 0) {
    for (uint64_t& argument : sleep.arguments) argument = next_number(text);
  }
  sleep.sp = RuntimeAddress(next_number(text));
  sleep.pc = RuntimeAddress(next_number(text));
  sleep.view = sleep.pc == RuntimeAddress() ? SleepView::Ended : SleepView::Shown;
  return sleep;
}

// Zero if the file can be read. An empty one is as good as missing.
int error_of_reading(const std::string& path) {
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  char first = 0;
  const ssize_t size = file ? read(file.get(), &first, 1) : -1;
  if (size < 0) return errno;
  return size == 0 ? ENOENT : 0;
}

// Before Linux 5.14, a kernel with its scheduler statistics turned off shows the file with zeros.
bool schedstat_is_blank() {
  static const bool is_blank = [] {
    const auto file = FileDescriptor::open("/proc/thread-self/schedstat", O_RDONLY);
    return file && read_all(file.get()) == "0 0 0\n";
  }();
  return is_blank;
}

Failure explain_unreadable(std::string_view name, int error) {
  if (error == ENOENT) {
    return Failure("this kernel or sandbox, like gVisor, has no /proc/PID/{}; record outside it",
                   name);
  }
  return Failure("/proc/PID/{} cannot be read ({}); run sprof as root", name, errno_text(error));
}

}  // namespace

ThreadFiles::ThreadFiles(pid_t tid) : tid_(tid), has_coarse_times_(schedstat_is_blank()) {}

const char* ThreadFiles::read(File& file) {
  static std::array<char, 16384> text;  // status has a mask of CPUs, and a list of groups.
  FileDescriptor& descriptor = file.descriptor;
  if (!descriptor) descriptor = FileDescriptor::open(task_path(tid_, file.name), O_RDONLY);
  const ssize_t size = descriptor ? pread(descriptor.get(), text.data(), text.size() - 1, 0) : -1;
  if (size < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) shortage_ = errno;
  if (!descriptors_are_plentiful(descriptor.get())) descriptor.close();
  if (size <= 0) return nullptr;
  text[static_cast<size_t>(size)] = '\0';
  return text.data();
}

std::optional<ThreadFiles::Stat> ThreadFiles::read_stat() {
  static const nanoseconds tick = nanoseconds(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  const char* text = read(stat_);
  if (!has_coarse_times_) stat_.descriptor.close();  // It is then seldom needed.
  const char* name_end = text == nullptr ? nullptr : std::strrchr(text, ')');
  char state = 0;
  long user = 0;
  long system = 0;
  if (name_end == nullptr ||
      std::sscanf(name_end, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld", &state, &user,
                  &system) != 3) {
    return std::nullopt;
  }
  return Stat{state, (user + system) * tick};
}

std::optional<SchedulerTimes> ThreadFiles::read_times() {
  if (const char* text = has_coarse_times_ ? nullptr : read(schedstat_)) {
    return SchedulerTimes{nanoseconds(next_number(text)), nanoseconds(next_number(text)),
                          next_number(text)};
  }
  if (shortage_ != 0 && !has_coarse_times_) return std::nullopt;
  const auto stat = read_stat();
  if (!stat) return std::nullopt;
  has_coarse_times_ = true;
  return SchedulerTimes{.running = stat->running};
}

std::optional<Sleep> ThreadFiles::read_sleep() {
  if (const char* text = read(syscall_)) {
    return text[0] == 'r' ? std::nullopt : std::optional(parse_sleep(text));
  }
  const auto stat = read_stat();
  if (!stat) return Sleep{task_exists(tid_) ? SleepView::Unknown : SleepView::Ended};
  if (stat->state == 'R') return std::nullopt;
  return Sleep{stat->state == 'Z' || stat->state == 'X' ? SleepView::Ended : SleepView::Hidden};
}

std::optional<Switches> ThreadFiles::read_switches() {
  const char* text = read(status_);
  status_.descriptor.close();  // Thousands of threads would each hold a third one.
  if (text == nullptr) return std::nullopt;
  const auto sleeps = number_after(text, "\nvoluntary_ctxt_switches:");
  const auto preemptions = number_after(text, "\nnonvoluntary_ctxt_switches:");
  if (!sleeps || !preemptions) return std::nullopt;
  return Switches{*sleeps, *preemptions};
}

bool ThreadFiles::is_in_tracing_stop() {
  const auto stat = read_stat();
  return stat && stat->state == 't';
}

bool task_exists(pid_t tid) {
  return sched_getscheduler(tid) >= 0 || errno != ESRCH;
}

ThreadVisibility check_thread_visibility(pid_t tid) {
  const int times_error =
      schedstat_is_blank() ? ENOENT : error_of_reading(task_path(tid, "schedstat"));
  const int waits_error = error_of_reading(task_path(tid, "syscall"));
  ThreadVisibility visibility;
  if (!task_exists(tid)) return visibility;
  if (times_error != 0) visibility.times_obstacle = explain_unreadable("schedstat", times_error);
  // The file of a process that is not dumpable is root's. Yama lets it be opened, but not read.
  if (waits_error == EACCES) {
    visibility.waits_obstacle = Failure(
        "it is not dumpable, or is another user's, which closes /proc/PID/syscall; run sprof as "
        "root");
  } else if (waits_error == EPERM) {
    visibility.waits_obstacle = Failure(
        "only a possible tracer may read /proc/PID/syscall, and Yama (kernel.yama.ptrace_scope) "
        "forbids that, or the process is not dumpable; run sprof as root");
  } else if (waits_error != 0) {
    visibility.waits_obstacle = explain_unreadable("syscall", waits_error);
  }
  return visibility;
}

}  // namespace sprof
