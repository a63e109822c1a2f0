#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "tracer/access.hpp"
#include "tracer/activity.hpp"
#include "tracer/thread.hpp"

namespace sprof {

class Tracer;
class Waiter;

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

  const Access& access() const { return access_; }

  // Fails if no call can be made, as under a seccomp filter that might kill the target for it.
  const Result<>& can_call() const { return can_call_; }

  // `name` is the kernel's for this ABI ("mmap2" on i386). Gives the result or -errno; -ESRCH if
  // the thread has died and -EPERM unless can_call().
  int64_t call(std::string_view name, std::initializer_list<uint64_t> arguments = {});

  // Has the thread make this call in place of going on. Only for one that does not return.
  void leave_through(std::string_view name, std::initializer_list<uint64_t> arguments);

  // Copies bytes to the thread's stack, below the red zone. Zeros can be had even in memory that is
  // closed to us.
  std::optional<RuntimeAddress> push(std::span<const uint8_t> bytes);
  std::optional<RuntimeAddress> push_words(std::initializer_list<uint64_t> words);  // Of its size.

 private:
  bool reach_signal_path();
  Result<> prepare();
  std::optional<RuntimeAddress> map_zeros();
  Registers staged(std::string_view name, std::initializer_list<uint64_t> arguments) const;
  bool run_until(PtraceRequest request, bool (*is_wanted)(StopKind));

  OwnWork own_work_;
  Waiter& waiter_;
  Thread& thread_;
  Access access_;
  Result<> can_call_;
  std::optional<Registers> saved_registers_;
  uint64_t saved_mask_ = 0;
  bool seccomp_is_suspended_ = false;
  std::optional<RuntimeAddress> zeros_;
  RuntimeAddress scratch_;
  std::vector<uint8_t> saved_stack_;  // From scratch_ upwards.
};

}  // namespace sprof
