#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>

#include "base/address.hpp"
#include "base/file_descriptor.hpp"
#include "tracer/event_loop.hpp"

namespace sprof {

struct SchedulerTimes {
  nanoseconds running{};  // Exact for a thread that is off the CPU; else up to a tick behind.
  nanoseconds queued{};   // Runnable, but waiting for a CPU.
  uint64_t slices = 0;
  bool operator==(const SchedulerTimes&) const = default;
};

// Where a thread sleeps: all that the kernel tells without stopping it.
struct Sleep {
  long call_number = -1;  // Negative outside a system call, as in a page fault.
  std::array<uint64_t, 6> arguments{};
  RuntimeAddress sp;
  RuntimeAddress pc;
};

// A sleep that lasted from one look to the next.
struct QuietSleep {
  Instant since;
  uint64_t number = 0;  // Among the thread's sleeps.
  nanoseconds running{};
};

// A /proc file that is read often, and kept open while descriptors are plentiful.
class PolledFile {
 public:
  explicit PolledFile(std::string path) : path_(std::move(path)) {}
  const char* read();  // Null if the thread has gone. Good until the next read of any such file.

 private:
  std::string path_;
  FileDescriptor file_;
};

// One thread as the latest look found it.
struct WatchedThread {
  WatchedThread(pid_t process, pid_t thread);
  std::optional<SchedulerTimes> read_times();
  std::optional<Sleep> read_sleep();  // Nothing while it runs; all zero once it has ended.

  pid_t pid;
  pid_t tid;
  bool is_running = false;
  bool has_run = true;  // Since the look before.
  Sleep sleep;
  long restarted_call = -1;  // What /proc now calls restart_syscall, after a stop that we saw.
  SchedulerTimes times;
  Instant last_active;
  std::optional<QuietSleep> quiet;
  bool is_still_quiet = false;
  PolledFile schedstat_file;
  PolledFile syscall_file;
};

// Finds out which threads are running, without touching any. Threads that ran lately are looked at
// on every tick and parked ones a few at a time, so the cost does not grow with their number.
class Activity {
 public:
  struct Listener {
    virtual ~Listener() = default;
    virtual void on_look(WatchedThread& thread) = 0;
    virtual void after_tick() {}
    virtual void before_forgetting(WatchedThread& /*thread*/) {}
  };

  explicit Activity(EventLoop& loop);

  void add_listener(Listener& listener) { listeners_.push_back(&listener); }

  // Ticks come at least this often, and sampling ticks this often on average. Zero: no sampling.
  void set_sampling_period(nanoseconds period);
  bool is_sampling_tick() const {
    return ticks_per_sample_ != 0 && ticks_ % ticks_per_sample_ == 0;
  }

  // Counted: a thread is watched until everyone who asked has removed it.
  void add(pid_t pid, pid_t tid);
  void remove(pid_t tid);
  void renew(pid_t tid);  // Has listeners take it for a new thread, as after an exec.
  WatchedThread* find(pid_t tid);
  void look_at(pid_t tid);
  void look_at_all();

  // For a thread that has just stopped: when the sleep that it was in began, or a little later.
  Instant sleep_start(pid_t tid, bool has_signal);

 private:
  struct Entry {
    WatchedThread thread;
    int users = 0;
  };

  void tick();
  void look(Entry& entry);
  void look_at_parked(size_t count);
  bool parked_threads_ran();

  EventLoop::Source timer_;
  nanoseconds period_{};
  uint64_t ticks_per_sample_ = 0;
  uint64_t ticks_ = 0;
  Instant next_tick_;
  Instant next_audit_;
  std::minstd_rand random_;
  std::vector<Listener*> listeners_;
  std::map<pid_t, Entry> entries_;
  std::set<pid_t> active_;
  pid_t parked_cursor_ = 0;
  std::map<pid_t, nanoseconds> audited_clock_;  // By process.
  nanoseconds unexplained_{};                   // CPU time of the processes that no look has found.
};

}  // namespace sprof
