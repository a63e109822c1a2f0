#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <random>
#include <set>

#include "os/event_loop.hpp"
#include "os/thread_files.hpp"
#include "tracer/observer_order.hpp"

namespace sprof {

// A sleep that lasted from one poll to the next.
struct QuietSleep {
  Instant since;
  uint64_t number = 0;  // Among the thread's sleeps.
  nanoseconds running{};
};

// One thread as the latest poll found it.
struct WatchedThread {
  WatchedThread(pid_t process, pid_t thread) : pid(process), tid(thread), files(thread) {}
  std::optional<SchedulerTimes> read_times() { return files.read_times(); }
  std::optional<Sleep> read_sleep() { return files.read_sleep(); }

  pid_t pid;
  pid_t tid;
  ThreadFiles files;
  bool is_running = false;
  bool has_run = true;  // Since the poll before.
  Sleep sleep;
  long restarted_call = -1;  // What /proc now calls restart_syscall, after a stop that we saw.
  SchedulerTimes times;
  Instant last_active;
  std::optional<QuietSleep> quiet;
  bool is_still_quiet = false;
  nanoseconds own_work{};  // CPU time that it has spent for sprof, as in injected system calls.
};

// Finds out which threads are running, without touching any. Threads that ran lately are polled
// on every tick and parked ones a few at a time, so the cost does not grow with their number.
// A want of descriptors or memory is thrown from a tick alone, since a release must not fail.
class Activity {
 public:
  struct Listener {
    virtual ~Listener() = default;
    virtual void after_adding(WatchedThread& /*thread*/) {}
    virtual void on_poll(WatchedThread& thread) = 0;
    virtual void after_tick() {}
    virtual void before_resuming(WatchedThread& /*thread*/, nanoseconds /*held*/) {}
    virtual void before_forgetting(WatchedThread& /*thread*/) {}
  };

  explicit Activity(EventLoop& loop);

  void add_listener(Listener& listener, ObserverRank rank) { listeners_.add(listener, rank); }

  // Ticks come at least this often, and sampling ticks this often on average. Zero: no sampling.
  void set_sampling_period(nanoseconds period);
  bool is_sampling_tick() const {
    return ticks_per_sample_ != 0 && ticks_ % ticks_per_sample_ == 0;
  }

  // The threads that the latest tick found running, or ready to.
  size_t running_count() const { return running_count_; }
  bool leaves_a_cpu_free() const { return running_count_ < cpu_count_; }

  // Counted: a thread is watched until everyone who asked has removed it.
  void add(pid_t pid, pid_t tid);
  void remove(pid_t tid);
  void renew(pid_t tid);  // Has listeners take it for a new thread, as after an exec.
  WatchedThread* find(pid_t tid);
  void poll(pid_t tid);
  void poll_all();

  // For a thread that has just stopped: when the sleep that it was in began, or a little later.
  Instant sleep_start(pid_t tid, bool has_signal);

  // The tracer holds a thread stopped between these two.
  void on_stop(pid_t tid);
  void on_resume(pid_t tid);
  nanoseconds stopped_time() const { return stopped_time_; }  // Of all threads so far.

  // For OwnWork. The first gives the thread's times, or nothing if such work has begun already.
  std::optional<SchedulerTimes> begin_own_work(pid_t tid);
  void end_own_work(pid_t tid, const SchedulerTimes& before);

 private:
  struct Entry {
    WatchedThread thread;
    int users = 0;
    std::optional<Instant> stopped_at;
    bool is_in_own_work = false;
    unsigned polls_on_trust = 0;  // For so many more, times that stand still mean that it is ready.
  };

  void tick();
  void poll(Entry& entry);
  static void note_quiet_sleep(WatchedThread& thread);
  void poll_parked(size_t count);
  bool parked_threads_ran();

  EventLoop::Source timer_;
  nanoseconds period_{};
  uint64_t ticks_per_sample_ = 0;
  uint64_t ticks_ = 0;
  size_t cpu_count_;
  size_t running_count_ = 0;
  Instant next_tick_;
  Instant next_audit_;
  std::minstd_rand random_;
  RankedList<Listener> listeners_;
  std::map<pid_t, Entry> entries_;
  std::set<pid_t> active_;
  pid_t parked_cursor_ = 0;
  std::map<pid_t, nanoseconds> audited_clock_;  // By process.
  nanoseconds unexplained_{};                   // CPU time of the processes that no poll has found.
  nanoseconds stopped_time_{};
  int shortage_ = 0;  // An errno.
};

// While this lives, the time that a stopped thread runs is sprof's and not the target's.
class OwnWork {
 public:
  OwnWork(Activity& activity, pid_t tid)
      : activity_(activity), tid_(tid), before_(activity.begin_own_work(tid)) {}
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    if (before_) activity_.end_own_work(tid_, *before_);
  }

 private:
  Activity& activity_;
  pid_t tid_;
  std::optional<SchedulerTimes> before_;  // Empty inside another one.
};

}  // namespace sprof
