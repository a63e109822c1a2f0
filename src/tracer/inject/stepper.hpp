#pragma once

#include <optional>

#include "tracer/activity.hpp"
#include "tracer/thread.hpp"

namespace sprof {

class Tracer;
class Waiter;

// A signal can be delivered only from a signal stop, and remote calls end in another kind.
bool enter_signal_stop(Waiter& waiter, Thread& thread);

// Lets a stopped thread run a little, alone and with its signals held back. It must be in a settled
// stop, and must make no system call. Its registers are left as the run leaves them.
class Stepper {
 public:
  Stepper(Tracer& tracer, Thread& thread);
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper();

  // Each gives the trap or fault that ended it, which is never delivered; nothing if it has died.
  std::optional<siginfo_t> step() { return run_to_fault(PTRACE_SINGLESTEP); }
  std::optional<siginfo_t> run() { return run_to_fault(PTRACE_CONT); }

  // From on_signal, which must then suppress the signal: delivers it now, and stops the thread at
  // its handler's first instruction. Gives that address, unless the signal ended otherwise.
  static std::optional<RuntimeAddress> enter_handler(Tracer& tracer, Thread& thread,
                                                     const siginfo_t& info);

 private:
  std::optional<siginfo_t> run_to_fault(PtraceRequest request);

  OwnWork own_work_;
  Waiter& waiter_;
  Thread& thread_;
  std::optional<uint64_t> saved_mask_;
  bool must_end_interrupted_;
  std::vector<int> put_aside_;
};

}  // namespace sprof
