#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <optional>
#include <string>

#include "base/address.hpp"
#include "base/file_descriptor.hpp"
#include "base/result.hpp"

namespace sprof {

using std::chrono::nanoseconds;

struct SchedulerTimes {
  nanoseconds running{};  // Exact for a thread that is off the CPU; else up to a tick behind.
  nanoseconds queued{};   // Waiting for a CPU. A wait is added only when it is over.
  uint64_t slices = 0;    // How often the thread has been given a CPU.
  bool operator==(const SchedulerTimes&) const = default;
};

// How often a thread has left its CPU.
struct Switches {
  uint64_t sleeps = 0;  // Stops count too.
  uint64_t preemptions = 0;
};

enum class SleepView {
  Unknown,  // Not even whether it sleeps. A thread that we cannot see is left alone.
  Ended,
  Hidden,  // It sleeps, but the kernel will not say where.
  Shown,
};

// Where a thread sleeps: all that the kernel tells without stopping it.
struct Sleep {
  SleepView view = SleepView::Unknown;  // The rest means something only if this is Shown.
  long call_number = -1;                // Negative outside a system call, as in a page fault.
  std::array<uint64_t, 6> arguments{};
  RuntimeAddress sp;
  RuntimeAddress pc;
  bool operator==(const Sleep&) const = default;
};

// The /proc files of one thread that are read at every tick. Where the kernel or a sandbox
// withholds one, the next best takes its place. Nothing here throws: a release depends on it.
class ThreadFiles {
 public:
  explicit ThreadFiles(pid_t tid);

  std::optional<SchedulerTimes> read_times();
  std::optional<Sleep> read_sleep();  // Nothing while it runs, or waits for a CPU.
  std::optional<Switches> read_switches();
  bool is_in_tracing_stop();

  // Without schedstat, `running` moves in steps of 10 ms, and the other times stay zero.
  bool has_coarse_times() const { return has_coarse_times_; }

  // The errno of a read that failed for want of descriptors or memory; else zero.
  int shortage() const { return shortage_; }

 private:
  struct File {
    const char* name;
    FileDescriptor descriptor;  // Kept open while descriptors are plentiful.
  };
  struct Stat {
    char state;
    nanoseconds running;
  };

  const char* read(File& file);  // Null on failure. Good until the next read of any such file.
  std::optional<Stat> read_stat();

  pid_t tid_;
  File schedstat_{"schedstat"};
  File syscall_{"syscall"};
  File stat_{"stat"};
  File status_{"status"};
  bool has_coarse_times_;
  int shortage_ = 0;
};

// Asks the scheduler, since /proc may hide a task. A zombie still exists.
bool task_exists(pid_t tid);

// What /proc withholds about a thread, each as a cause and its remedy.
struct ThreadVisibility {
  std::optional<Failure> times_obstacle;  // To exact CPU times, and waits for a CPU.
  std::optional<Failure> waits_obstacle;  // To seeing where it sleeps.
};

ThreadVisibility check_thread_visibility(pid_t tid);

}  // namespace sprof
