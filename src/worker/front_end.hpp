#pragma once

#include <functional>

#include "tracer/launch.hpp"
#include "worker/channel.hpp"
#include "worker/plan.hpp"

// The process that the user starts, and may kill, does not trace. It starts a worker, which cleans
// up and saves as soon as the channel between them closes.
namespace sprof {

struct WorkerProcess {
  pid_t pid = 0;
  Channel channel;
  InheritedSignals signals;  // As they were; every signal is now blocked here.
  FileDescriptor undo_log;   // What the worker has changed that we can undo if it is killed.
  decltype(Plan::rescue) rescue;

  // `work` runs in the new process, and gives its exit status. An Error there is printed.
  using Work = std::function<int(const Plan&, const Channel&, const InheritedSignals&)>;
  static WorkerProcess start(Plan plan, int failure_status, const Work& work);

  // Waits for the worker, and gives its exit status. If it was killed, that is an Error.
  int finish() const;

  // Until a message or the worker's end is waiting, passes each signal that arrives to `handle`.
  void wait_for_message(const std::function<void(int signal)>& handle) const;
};

bool asks_us_to_end(int signal);

WorkerProcess start_attach_worker(const Plan& plan, const std::vector<pid_t>& pids);

// Records until the plan is done or the user interrupts. Gives sprof's exit status.
int attach_and_record(const Plan& plan, const std::vector<pid_t>& pids);

// Leaves standard input and output to the target alone, so that it can close them.
void release_standard_streams(bool keeps_output = false);

}  // namespace sprof
