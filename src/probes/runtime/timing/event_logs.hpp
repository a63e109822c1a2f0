#pragma once

#include <deque>
#include <list>

#include "probes/runtime/timing/log_pool.hpp"
#include "probes/runtime/timing/shadow_stacks.hpp"

namespace sprof {

// The logs in which one address space's threads note entries and exits. A stub finds its thread's
// by the thread pointer, and traps when there is none or it is full. The thread then gets an empty
// one at once, and the full one is replayed while it runs on.
class EventLogs {
 public:
  // `function_count` bounds the ids that events may name, and may grow.
  EventLogs(const TargetMemory& memory, RuntimeAddress control, LogPool pool, ProbeCosts costs,
            ShadowStacks::IsInside is_inside, std::function<size_t()> function_count,
            CallObserver& observer);

  LogPool& pool() { return pool_; }
  bool wants_memory(uint64_t thread_pointer);

  // For a stopped thread. Gives the log to write to; empty if there is no memory for one.
  RuntimeRange renew(CallingThread thread, uint64_t thread_pointer, uint64_t stopped_at);

  // For a thread that is stopped at a breakpoint of ours, which takes time that is not its own.
  void note_breakpoint(pid_t tid, bool is_followed_by_event);

  // Brackets a time in which we make a thread run, far more slowly than it would.
  struct Mark {
    RuntimeAddress log;
    size_t events;
    uint64_t time;
  };
  std::optional<Mark> mark(pid_t tid) const;
  void exclude_time_since(pid_t tid, const Mark& mark);

  // The C library gives a new thread the memory of one that has ended, maybe before we know.
  void start_thread(uint64_t thread_pointer);
  void end_thread(pid_t tid, bool frames_exit);

  uint64_t replay_all();  // Gives the reading of the counter up to which it went.
  ShadowStacks::Tally take(bool is_kept);
  void finish() { stacks_.finish(); }

 private:
  struct ThreadLog {
    ThreadEntry& link() const { return *entry.at<ThreadEntry>(); }
    std::span<LogEvent> latest_events() const;
    bool is_full() const;
    void append(const LogEvent& event);
    void start_latest_block();

    uint64_t thread_pointer = 0;
    pid_t tid = 0;
    LogPool::Block entry;
    std::deque<LogPool::Block> blocks;  // The last is being written; the others are full.
    size_t replayed = 0;                // Events of the first block.
    size_t to_replay = 0;               // Events of the last block, as of cut_logs().
    ShadowStacks::Stack* stack = nullptr;
  };

  ThreadLog* find(uint64_t thread_pointer);
  ThreadLog* add(CallingThread thread, uint64_t thread_pointer);
  ThreadLog* rename_early_log(pid_t tid, uint64_t thread_pointer);
  void remove(ThreadLog& log, bool frames_exit);
  bool link_bucket(size_t bucket);
  size_t next_size(const ThreadLog& log) const;
  uint64_t cut_logs();
  static std::span<const LogEvent> unread_events(ThreadLog& log);

  const TargetMemory& memory_;
  RuntimeAddress control_;
  LogPool pool_;
  ProbeCosts costs_;
  std::function<size_t()> function_count_;
  CycleClock clock_{ClockPair::read(CLOCK_MONOTONIC)};
  ShadowStacks stacks_;
  std::map<size_t, std::list<ThreadLog>> buckets_;
  std::list<ThreadLog> unremovable_;  // A chain in the target still leads to these.
  std::unordered_multimap<pid_t, ThreadLog*> by_tid_;
};

}  // namespace sprof
