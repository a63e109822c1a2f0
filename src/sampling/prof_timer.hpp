#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "tracer/inject/remote_calls.hpp"

// ITIMER_PROF and SIGPROF inside a target.
namespace sprof {

constexpr const char* kTimerStaysArmed = "its ITIMER_PROF stays armed, with SIGPROF ignored: ";

struct ProfTimer {
  std::chrono::microseconds interval;
  bool is_running;
};

std::optional<ProfTimer> get_prof_timer(RemoteCalls& calls, const Thread& thread);
bool set_prof_timer(RemoteCalls& calls, std::chrono::microseconds interval);
bool set_sigprof_ignored(RemoteCalls& calls, bool is_ignored);

// What has been done to one process. The worker appends these to a file that outlives it.
struct ProfTimerChange {
  std::chrono::microseconds interval;
  pid_t pid;
  int we_ignore_signal;
};

// Takes back what is left of the change. Gives whether the timer was still ours.
bool undo_prof_timer(RemoteCalls& calls, const Thread& thread, const ProfTimerChange& change);

// For the front end, once the worker has been killed: undoes what the log tells of. Gives what the
// user should know.
std::vector<std::string> undo_logged_prof_timers(int log);

}  // namespace sprof
