#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "arch/x86/abi.hpp"
#include "base/address.hpp"
#include "base/file_descriptor.hpp"

// What /proc says. The answer is empty if the task has vanished, but also if the kernel refuses or
// we have run short: where that matters, ask has_vanished() or Access.
namespace sprof {

std::string proc_path(pid_t tid, std::string_view entry);
std::string task_path(pid_t tid, std::string_view entry);  // For the figures of one thread.
std::string read_link(const std::string& path);

// Throws unless /proc is there, and shows our own namespace of process ids.
void check_procfs();

bool has_vanished(pid_t tid);  // Needs no /proc. A zombie is still there.

// After one of a task's files has failed to open: whether errno says that it is closed to us.
bool open_was_refused(pid_t tid);

std::vector<pid_t> list_threads(pid_t pid);
std::vector<pid_t> list_children(pid_t pid);
std::vector<pid_t> list_children_of_thread(pid_t tid);

// Parents come first. sprof itself is left out, in case it was started by one of them.
std::vector<pid_t> descendants_of(const std::vector<pid_t>& roots);

// A leader that exits before its threads keeps its id but loses its memory and mappings.
std::optional<pid_t> live_thread_of(pid_t pid);
pid_t live_thread_or_leader(pid_t pid);

struct TaskStatus {
  std::string name;
  char state = '?';
  pid_t pid = 0;
  pid_t pid_in_namespace = 0;
  pid_t tid_in_namespace = 0;
  pid_t parent = 0;
  pid_t tracer = 0;
  uid_t real_user = 0;
  uid_t effective_user = 0;
  uint64_t blocked_signals = 0;
  uint64_t ignored_signals = 0;
  uint64_t caught_signals = 0;
  uint64_t capabilities = 0;
  unsigned seccomp_mode = 0;
  std::optional<unsigned> seccomp_filters;  // Shown since Linux 5.9.
  bool no_new_privileges = false;
  bool has_shadow_stack = false;
  bool may_have_shadow_stack = false;  // The kernel supports them.
  uint64_t mapped_bytes = 0;
  uint64_t locked_bytes = 0;
  uint64_t sleeps = 0;  // Voluntary context switches.

  bool is_dead() const { return state == 'Z' || state == 'X'; }
  // From early in an exit. /proc then refuses its files, as if the process were not dumpable.
  bool has_no_memory() const { return mapped_bytes == 0; }
  bool has_capability(int capability) const { return ((capabilities >> capability) & 1U) != 0; }
};

constexpr uint64_t signal_bit(int signal) {
  return uint64_t{1} << (signal - 1);
}

std::optional<TaskStatus> read_status(pid_t tid);
TaskStatus status_of(pid_t tid);  // Blank for a task that has gone.

std::string pid_namespace_of(pid_t tid);  // A name to compare; empty if it cannot be told.
bool is_in_first_user_namespace(pid_t tid);
bool is_in_background(pid_t pid);  // Of its terminal, if it has one.

// Like getenv, in the text of a process's `environ`. The result points into that text.
const char* variable_in(const std::string& environment, std::string_view name);

struct CpuTimes {
  std::chrono::nanoseconds total{};
  std::chrono::nanoseconds system{};  // A part of the total.
};

struct ProcessTimes {
  CpuTimes own;
  CpuTimes reaped_children;
};

std::optional<ProcessTimes> read_process_times(pid_t pid);
std::optional<std::chrono::nanoseconds> read_process_clock(pid_t pid);

struct Mapping {
  RuntimeRange range;
  uint64_t file_offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  bool executable = false;
  std::string path;  // As the kernel gives it: empty, "[vdso]", or "/lib/x.so (deleted)".

  bool is_vdso() const { return path == "[vdso]"; }
};

std::vector<Mapping> read_mappings(pid_t tid);

// While this lives, read_mappings() works even after the process has closed itself to us: the
// kernel checks access only when the file is opened. For one thread of ours only.
class KeptMappings {
 public:
  explicit KeptMappings(pid_t tid);
  KeptMappings(const KeptMappings&) = delete;
  KeptMappings& operator=(const KeptMappings&) = delete;
  ~KeptMappings() { close(); }

  void close();

 private:
  pid_t tid_;
  FileDescriptor file_;
};

std::string mapped_file_link(pid_t tid, RuntimeRange mapping);  // Only root may follow it.
std::optional<Abi> read_abi(pid_t tid);
std::optional<uint64_t> read_auxiliary_value(pid_t tid, Abi abi, uint64_t type);

}  // namespace sprof
