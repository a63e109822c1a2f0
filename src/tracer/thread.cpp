#include "tracer/thread.hpp"

#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "os/procfs.hpp"
#include "tracer/child_events.hpp"

namespace sprof {

bool send_signal(pid_t pid, pid_t tid, int signal) {
  return syscall(SYS_tgkill, pid, tid, signal) == 0;
}

pid_t event_message(pid_t tid) {
  unsigned long message = 0;
  ptrace(PTRACE_GETEVENTMSG, tid, nullptr, &message);
  return static_cast<pid_t>(message);
}

// Without TRACESYSGOOD, our death would turn a system-call stop into a fatal SIGTRAP. Even children
// that are not recorded are caught at birth, since they inherit our changes.
long ptrace_options(Tracing tracing) {
  constexpr long kOfAnyThread = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
  if (tracing == Tracing::SingleThreads || tracing == Tracing::Releasing) return kOfAnyThread;
  return kOfAnyThread | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
         PTRACE_O_TRACEVFORKDONE;
}

void Thread::enter_stop(int stop_code) {
  state = RunState::Stopped;
  fetched_registers.reset();
  const bool follows_entry = is_at_call_entry();
  stop = classify_stop(stop_code);
  signal_to_deliver = stop == StopKind::Signal ? stop_code : 0;
  // Only a call's entry has this result, or the exit of one that does not exist, which comes next.
  if (stop == StopKind::SystemCall && !follows_entry &&
      registers().value_or(Registers{}).call_result() == -ENOSYS) {
    stop = StopKind::CallEntry;
  }
}

void Thread::interrupt() {
  if (interrupt_pending || state == RunState::Gone) return;
  interrupt_pending = send_interrupt();
}

bool Thread::send_interrupt() const {
  return ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr) == 0;
}

void Thread::renew_interrupt() const {
  if (interrupt_pending) send_interrupt();
}

bool Thread::has_exited() const {
  const auto status = read_status(tid);
  return status ? status->is_dead() : has_vanished(tid);
}

bool Thread::is_ours() const {
  const auto status = read_status(tid);
  return status ? status->tracer == gettid() : ChildEvents::can_wait_for(tid);
}

std::optional<Registers> Thread::registers() const {
  if (state == RunState::Stopped && fetched_registers) return fetched_registers;
  Registers result;
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &result.raw) != 0) return std::nullopt;
  return fetched_registers = result;
}

bool Thread::set_registers(const Registers& registers) const {
  fetched_registers.reset();
  return ptrace(PTRACE_SETREGS, tid, nullptr, &registers.raw) == 0;
}

bool Thread::diverts_system_calls() const {
  constexpr long kGetDispatchConfiguration = 0x4211;  // Since Linux 6.4.
  std::array<uint64_t, 4> mode_and_more{};
  return syscall(SYS_ptrace, kGetDispatchConfiguration, tid, sizeof mode_and_more,
                 mode_and_more.data()) == 0 &&
         mode_and_more[0] != 0;
}

std::optional<siginfo_t> Thread::signal_info() const {
  siginfo_t info{};
  if (ptrace(PTRACE_GETSIGINFO, tid, nullptr, &info) != 0) return std::nullopt;
  return info;
}

std::optional<uint64_t> Thread::signal_mask() const {
  uint64_t mask = 0;
  if (ptrace(PTRACE_GETSIGMASK, tid, sizeof mask, &mask) != 0) return std::nullopt;
  return mask;
}

bool Thread::set_signal_mask(uint64_t mask) const {
  return ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask) == 0;
}

std::vector<siginfo_t> Thread::queued_signals(bool of_process) const {
  std::vector<siginfo_t> queued;
  std::array<siginfo_t, 16> batch;
  struct {
    uint64_t off;
    uint32_t flags;
    int32_t nr;
  } request{0, of_process ? uint32_t{PTRACE_PEEKSIGINFO_SHARED} : 0U, int32_t{batch.size()}};
  for (long count = request.nr; count == request.nr; request.off = queued.size()) {
    count = ptrace(PTRACE_PEEKSIGINFO, tid, &request, batch.data());
    if (count > 0) queued.insert(queued.end(), batch.begin(), batch.begin() + count);
  }
  return queued;
}

bool Thread::has_unblocked_signal(bool of_process) const {
  const std::vector<siginfo_t> queued = queued_signals(of_process);
  return std::any_of(queued.begin(), queued.end(), [&](const siginfo_t& info) {
    return (signal_mask().value_or(0) & signal_bit(info.si_signo)) == 0;
  });
}

bool Thread::set_signal_info(const siginfo_t& info) const {
  return ptrace(PTRACE_SETSIGINFO, tid, nullptr, &info) == 0;
}

void Thread::leave_restartable_sequence(Registers& registers) const {
  constexpr long kGetRseqConfiguration = 0x420f;  // Since Linux 5.13.
  struct {
    uint64_t rseq_abi_pointer;
    std::array<uint32_t, 4> rest;
  } area{};
  if (syscall(SYS_ptrace, kGetRseqConfiguration, tid, sizeof area, &area) <= 0 ||
      area.rseq_abi_pointer == 0) {
    return;
  }
  const auto current =
      memory().read_word(RuntimeAddress(area.rseq_abi_pointer + offsetof(rseq, rseq_cs)), 8);
  rseq_cs sequence{};
  if (current.value_or(0) != 0 && memory().read(RuntimeAddress(*current), bytes_of(sequence)) &&
      registers.pc().value - sequence.start_ip < sequence.post_commit_offset) {
    registers.set_pc(RuntimeAddress(sequence.abort_ip));
  }
}

}  // namespace sprof
