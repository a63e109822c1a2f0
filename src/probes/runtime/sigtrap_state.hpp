#pragma once

#include <unordered_map>

#include "tracer/tracer.hpp"

namespace sprof {

// When a thread traps while SIGTRAP is blocked or ignored, the kernel unblocks it and resets the
// program's handler to the default before it tells us. This remembers the handler that the program
// meant to have, and puts it back before that can matter.
class SigtrapState {
 public:
  SigtrapState(Tracer& tracer, Notes& notes) : tracer_(tracer), notes_(notes) {}

  std::function<bool(pid_t tid)> has_hardware_breakpoint = [](pid_t) { return false; };

  // The threads are all stopped ones.
  void learn(Thread& thread);
  void inherit(pid_t child, pid_t parent);
  void after_exec(Thread& thread);
  void forget(pid_t pid) { handlers_.erase(pid); }

  bool has_own_action(pid_t pid) { return handlers_[pid].address != 0; }

  void after_our_trap(Thread& thread);
  void after_our_step(Thread& thread);
  void before_sigaction(Thread& thread, RuntimeAddress new_action);
  SignalFate deliver(Thread& thread, const siginfo_t& info);  // The program's own SIGTRAP.
  bool repair(Thread& thread);                                // Gives whether that was needed.

 private:
  struct Handler {
    uint64_t address = 0;  // Or SIG_DFL or SIG_IGN.
    bool may_be_lost = false;
  };

  // Gives the action's handler, after setting it if one is given.
  std::optional<uint64_t> access(Thread& thread, std::optional<uint64_t> set);

  Tracer& tracer_;
  Notes& notes_;
  std::unordered_map<pid_t, Handler> handlers_;  // By process.
};

}  // namespace sprof
