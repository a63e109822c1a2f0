#pragma once

#include <sys/types.h>

#include <span>

#include "arch/x86/stub_data.hpp"
#include "os/event_loop.hpp"

namespace sprof {

struct CallingThread {
  pid_t pid = 0;
  pid_t tid = 0;

  auto operator<=>(const CallingThread&) const = default;
};

// The direct calls of one timed function, from one call of another.
struct CalleeTotal {
  ProbeId function = 0;
  uint64_t calls = 0;
  nanoseconds time{};
};

enum class CallEnd : uint8_t {
  Returned,
  Unwound,   // By an exception or a longjmp, at the moment of the catch or jump.
  Inferred,  // A later event showed that the frame had gone, so it may have ended earlier.
  Open,      // It was still running.
};

struct TimedCall {
  CallingThread thread;
  ProbeId function = 0;
  CallEnd end = CallEnd::Returned;
  Instant start;
  nanoseconds duration{};  // As the program's own clock would show it.
  nanoseconds overhead{};  // The part of that which our probes and stops took.
  std::span<const CalleeTotal> callees;
};

// A call that has returned, and had no timed call in it.
struct LeafCall {
  Instant start;
  nanoseconds duration{};
};

// Hears of every timed call when it ends, so of a thread's callees before their callers.
//
// A call that has not returned may yet do so, as a coroutine's does. What is reported of it is only
// a draft, which a later report replaces, or which is confirmed once none can come.
class CallObserver {
 public:
  using DraftId = uint64_t;
  static constexpr DraftId kNoDraft = 0;

  virtual ~CallObserver() = default;

  // Gives the id of the call's draft from now on, if it has one.
  virtual DraftId on_call(const TimedCall& call, DraftId replaced) = 0;
  virtual void confirm(DraftId draft) = 0;

  // A loop can make these faster than on_call() could take them one by one.
  virtual void on_leaf_calls(CallingThread thread, ProbeId function,
                             std::span<const LeafCall> calls) = 0;

  // Its drafts may be confirmed later still.
  virtual void on_thread_end(CallingThread thread) = 0;
};

}  // namespace sprof
