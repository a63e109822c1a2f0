#pragma once

#include "probes/runtime/probe_context.hpp"
#include "probes/runtime/stub_memory.hpp"

namespace sprof {

// A SIGTRAP handler in the target that catches the traps which are under way if we are killed. The
// watchdog stops new ones, and that is enough where traps are rare, but a heap profile has one
// under way for much of the time.
//
// The handler never runs while we live. The net is lowered whenever the program would see it, and
// an allocator's next trap raises it again.
class TrapNet {
 public:
  TrapNet(ProbeContext& context, StubMemory& memory) : context_(context), memory_(memory) {}

  Result<> map(TargetMapper& mapper, Abi abi);
  void inherit(const TrapNet& parent, pid_t child);

  // The threads are stopped ones that can make remote calls.
  void after_allocator_trap(Thread& thread);
  void remove(const std::vector<Thread*>& frozen);
  // The program gets a SIGTRAP, or asks for its action. Gives whether remote calls were made.
  bool before_own_use(Thread& thread);

  void before_seccomp_filter(Thread& thread, bool can_make_calls);

  // Only one of its own threads can lower a process's net, and one in vfork cannot be stopped.
  void await_end_of_vfork(const Process& process);

 private:
  enum class State { Lowered, Raised, Reset };  // Reset: a trap came while SIGTRAP was blocked.

  void look_for_reset(Thread& thread);
  bool is_own_use_over(const Thread& trapped) const;
  void raise(Thread& thread);
  void lower(Thread& thread);
  void give_up(Thread& thread);

  ProbeContext& context_;
  StubMemory& memory_;
  RuntimeAddress page_;
  pid_t owner_ = 0;  // A vfork child shares the page, but has its own copy of the action.
  State state_ = State::Lowered;
  bool stubs_unblock_sigtrap_ = false;
  bool expects_filter_ = false;
  bool is_given_up_ = false;
  Instant last_look_;
  pid_t own_user_ = 0;
  Instant own_use_;
};

}  // namespace sprof
