#pragma once

#include <unordered_map>

#include "os/notes.hpp"
#include "tracer/resumer.hpp"
#include "tracer/transparency/signal_routing.hpp"
#include "tracer/waiter.hpp"

namespace sprof {

// Takes on the threads and processes that tracees create. The kernel reports each twice, in either
// order: as a stop of the creator, and as the child's first stop.
class SpawnHandler {
 public:
  struct Parts {
    const TracingPolicy& policy;
    Notes& notes;
    TraceeTable& tracees;
    const ObserverList& observers;
    Waiter& waiter;
    Resumer& resumer;
    CallGuard& calls;
    SignalRouting& signals;
  };

  SpawnHandler(EventLoop& loop, const Parts& parts)
      : parts_(parts), timer_(loop, [this] { detach_expired(); }) {}

  void on_spawn_stop(Thread& parent);

  // A child whose first stop came first is kept stopped until its creator reports it, or no longer
  // can, having called exec or ended.
  void hold_unreported(const ChildEvent& first_stop);
  void adopt_unreported(Process& parent);
  void forget(pid_t tid) { unreported_.erase(tid); }

 private:
  struct UnreportedChild {
    int stop_code;
    pid_t parent;  // Zero for a thread.
    Instant since;
  };

  void handle_first_stop(pid_t tid, int stop_code, Process& parent, uint64_t clone_flags);
  void start_process(Thread& thread, Process& parent, bool shares_memory);
  void detach_expired();

  Parts parts_;
  EventLoop::Source timer_;
  std::unordered_map<pid_t, UnreportedChild> unreported_;
};

}  // namespace sprof
