#include "tracer/thread.hpp"

#include <linux/rseq.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "tracer/procfs.hpp"

namespace sprof {

void Thread::enter_stop(int stop_code) {
  state = RunState::Stopped;
  fetched_registers.reset();
  stop = classify_stop(stop_code);
  signal_to_deliver = stop == StopKind::Signal ? stop_code : 0;
}

bool Thread::has_exited() const {
  const auto status = read_status(tid);
  return !status || status->is_dead();
}

bool Thread::is_ours() const {
  return status_of(tid).tracer == gettid();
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

bool Thread::is_entering_call() const {
  __ptrace_syscall_info info{};
  ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
  return info.op == PTRACE_SYSCALL_INFO_ENTRY;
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
  __ptrace_peeksiginfo_args request{.off = 0,
                                    .flags = of_process ? uint32_t{PTRACE_PEEKSIGINFO_SHARED} : 0U,
                                    .nr = static_cast<int32_t>(batch.size())};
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
  __ptrace_rseq_configuration area{};
  if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tid, sizeof area, &area) <= 0 ||
      area.rseq_abi_pointer == 0) {
    return;
  }
  const auto current =
      memory().read_word(RuntimeAddress(area.rseq_abi_pointer + offsetof(rseq, rseq_cs)), 8);
  rseq_cs sequence{};
  if (current.value_or(0) != 0 && memory().read(RuntimeAddress(*current), bytes_of(sequence)) &&
      registers.pc().value - sequence.start_ip < sequence.post_commit_offset) {
    registers.raw.rip = sequence.abort_ip;
  }
}

}  // namespace sprof
