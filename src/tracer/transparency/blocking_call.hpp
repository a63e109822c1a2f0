#pragma once

#include <optional>

#include "os/event_loop.hpp"
#include "tracer/thread.hpp"
#include "tracer/transparency/decoded_call.hpp"
#include "tracer/transparency/target_file.hpp"

namespace sprof {

// A call that returned early and that the kernel will not take up again by itself, or only
// through a restart_syscall that the thread's seccomp filter may not know.
struct BlockingCall {
  Registers restart;  // Makes the call again, or the remainder of a transfer.
  bool is_transfer = false;
  bool is_on_socket = false;   // Set for a transfer only.
  bool is_quiet_send = false;  // `restart` says MSG_NOSIGNAL.
  bool adds_sigpipe = false;   // `restart` may raise one where the whole call would not.
  std::optional<nanoseconds> timeout;
  int64_t result_at_timeout = 0;
  std::optional<nanoseconds> remainder;  // Of a sleep, as the kernel has told the program.

  // `registers` are those of a thread that is leaving a call.
  static std::optional<BlockingCall> find(const Thread& thread, const Registers& registers,
                                          FileInquiry& inquiry);

  // Makes `restart` wait only this long. That changes an argument register for good, so it is done
  // only where the code never reads it again.
  bool shorten(const Thread& thread, nanoseconds remaining);

  void correct_remainder(const Thread& thread, nanoseconds remaining) const;
};

// Whether stopping a thread in this call leaves it depending on us for its timeout or its count.
bool stop_would_disturb(const DecodedCall& call);

// Whether making this call again, in place of restart_syscall, could delay it noticeably.
bool is_long_sleep(const DecodedCall& call, Abi abi, const TargetMemory& memory);

}  // namespace sprof
