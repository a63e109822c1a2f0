#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "tracer/thread.hpp"

namespace sprof {

class Tracer;

// Makes a stopped thread run system calls, with its signals held back. The thread's registers,
// signal mask and stack are as before once this goes out of scope. Use it on a thread of a Freeze,
// or in on_fork (the child), on_exec, on_thread_start, on_signal or on_system_call.
class RemoteCalls {
 public:
  // The calls need no stack. This address, which none can have, marks samples taken during them.
  static constexpr RuntimeAddress kStackPointer{0x590};

  RemoteCalls(Tracer& tracer, Thread& thread);
  RemoteCalls(const RemoteCalls&) = delete;
  RemoteCalls& operator=(const RemoteCalls&) = delete;
  ~RemoteCalls();

  // Why no call can be made, such as a seccomp filter that might kill the target for it.
  const std::optional<std::string>& obstacle() const { return obstacle_; }

  // `name` is the kernel's for this ABI ("mmap2" on i386). Gives the result or -errno; -ESRCH if
  // the thread has died and -EPERM if there is an obstacle.
  int64_t call(std::string_view name, std::initializer_list<uint64_t> arguments = {});

  // Has the thread make this call in place of going on. Only for one that does not return.
  void leave_through(std::string_view name, std::initializer_list<uint64_t> arguments);

  // Copies bytes to the thread's stack, below the red zone.
  std::optional<RuntimeAddress> push(std::span<const uint8_t> bytes);

 private:
  bool settle();
  void check_seccomp();
  Registers staged(std::string_view name, std::initializer_list<uint64_t> arguments) const;
  bool run_until(__ptrace_request request, bool (*is_wanted)(StopKind));

  Tracer& tracer_;
  Thread& thread_;
  std::optional<std::string> obstacle_;
  std::optional<Registers> saved_registers_;
  uint64_t saved_mask_ = 0;
  bool seccomp_is_suspended_ = false;
  RuntimeAddress scratch_;
  std::vector<uint8_t> saved_stack_;  // From scratch_ upwards.
};

// The obstacle that RemoteCalls would meet, told without stopping the thread.
std::optional<std::string> foresee_remote_call_obstacle(pid_t tid);

}  // namespace sprof
