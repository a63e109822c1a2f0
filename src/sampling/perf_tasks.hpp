#pragma once

#include <map>
#include <set>
#include <vector>

#include "sampling/clock.hpp"

namespace sprof {

// Whether a thread is known to have ended, or to be on its way out. A failed look says no.
bool is_known_to_have_ended(pid_t tid);

// The tasks that carry the perf clock's events. Passes on to the sink what the records tell of
// them, and makes up from /proc for records that were never written.
class PerfTasks {
 public:
  PerfTasks(SampleSink& sink, Notes& notes) : sink_(sink), notes_(notes) {}

  void add(TaskId task);  // Without telling the sink.
  void on_start(TaskId task, pid_t parent_pid);
  void on_name(TaskId task, std::string name, bool is_exec);
  void on_end(TaskId task);

  std::vector<TaskId> list() const;

  // The sink is told of what these find, except for new tasks.
  std::vector<TaskId> find_new(const std::function<bool(pid_t)>& is_wanted_child);
  std::vector<TaskId> find_ended();
  void find_new_names();

  // Notes the processes that live on, though their events ended before this time.
  void note_ended_measurements(Instant before);

 private:
  struct KnownProcess {
    std::string name;  // Empty until it is known.
    std::set<pid_t> threads;
  };

  struct Survivor {
    std::string name;
    Instant since;
  };

  void forget(TaskId task);

  SampleSink& sink_;
  Notes& notes_;
  std::map<pid_t, KnownProcess> processes_;
  std::map<pid_t, Survivor> survivors_;
};

}  // namespace sprof
