#include "tracer/transparency/call_guard.hpp"

#include <algorithm>
#include <cstring>

#include "arch/x86/syscalls.hpp"
#include "os/procfs.hpp"
#include "tracer/transparency/transfer.hpp"

namespace sprof {
namespace {

// Two stops for each watched call: at this rate they cost a process about 1% of a core.
constexpr double kWatchedCallsPerSecond = 300;
constexpr double kWatchedCallsAtOnce = 200;

constexpr std::chrono::seconds kLongestLinger(1);
constexpr std::chrono::milliseconds kShortWait(50);
constexpr std::chrono::milliseconds kNegligibleWait(20);

bool is_interruption(int64_t result) {
  return result == -EINTR || asks_for_restart(result);
}

// An interrupt's stop overtakes the signal that woke the thread.
bool has_signal(const Thread& thread) {
  return thread.stop == StopKind::Signal || thread.has_unblocked_signal(false) ||
         thread.has_unblocked_signal(true);
}

// Empty if there is no telling.
std::optional<bool> will_run_handler(const Thread& thread) {
  if (thread.signal_to_deliver == 0) return false;
  const auto status = read_status(thread.tid);
  if (!status) return std::nullopt;
  return (status->caught_signals & signal_bit(thread.signal_to_deliver)) != 0;
}

}  // namespace

CallGuard::CallGuard(EventLoop& loop, Activity& activity, Notes& notes, Services services)
    : activity_(activity),
      notes_(notes),
      services_(std::move(services)),
      timer_(loop, [this] { end_expired_waits(); }) {}

// A signal for the process wakes one thread, but any that we resume may take it first. The woken
// one then returns EINTR without ever stopping, unless its calls are being watched.
void CallGuard::watch(const Thread& thread, unsigned at_least) {
  const bool is_at_risk = thread.process->sleeper_risk == SleeperRisk::IgnoredSignals;
  if ((give_up_at_ && !is_at_risk) || thread.is_to_be_released) return;
  Call& call = calls_[thread.tid];
  call.is_watched_to_the_end = is_at_risk;
  call.is_watched = true;
  call.calls_to_watch = std::max(call.calls_to_watch, at_least);
}

void CallGuard::release(const Thread& thread) {
  Call& call = calls_[thread.tid];
  call.is_being_released = true;
  call.is_watched = false;
}

bool CallGuard::depends_on_us(const Call& call) {
  return call.phase == Phase::Disturbed || call.phase == Phase::FinishedWithSigpipe ||
         ((call.phase == Phase::Restarting || call.phase == Phase::Restarted) &&
          (call.is_transfer || call.deadline));
}

bool CallGuard::needs_system_call_stops(const Thread& thread) const {
  const auto found = calls_.find(thread.tid);
  if (found == calls_.end()) return false;
  const Call& call = found->second;
  return call.is_watched || call.phase == Phase::Inside || call.phase == Phase::Restarting ||
         call.phase == Phase::Restarted;
}

bool CallGuard::spend_budget(pid_t pid) {
  Budget& budget = budgets_[pid];
  const Instant time = now();
  const std::chrono::duration<double> elapsed = time - std::exchange(budget.refilled, time);
  budget.calls =
      std::min(kWatchedCallsAtOnce, budget.calls + elapsed.count() * kWatchedCallsPerSecond);
  if (budget.calls < 1) return false;
  budget.calls -= 1;
  return true;
}

std::optional<Registers> CallGuard::on_system_call_stop(Thread& thread, bool was_interrupted) {
  const auto registers = thread.registers();
  if (!registers) return std::nullopt;
  Call& call = calls_[thread.tid];
  if (!thread.is_at_call_entry()) {
    on_call_exit(thread, call, *registers, was_interrupted || call.was_interrupted_at_entry);
    return std::nullopt;
  }
  call.is_at_watched_exit = false;
  // This stop has used up the interrupt, which will still cut the call short, with no other stop.
  call.was_interrupted_at_entry = was_interrupted;
  if (call.phase == Phase::Restarting) {
    call.phase = Phase::Restarted;
    return std::nullopt;
  }
  call.is_watched = (!give_up_at_ || call.is_watched_to_the_end) && !call.is_being_released &&
                    (call.calls_to_watch > 0 || spend_budget(thread.process->pid));
  if (call.calls_to_watch > 0) --call.calls_to_watch;
  call.phase = call.is_watched || was_interrupted ? Phase::Inside : Phase::Outside;
  call.started = now();
  call.first_inode =
      call.phase == Phase::Inside ? inode_in_transfer(thread, *registers) : std::nullopt;
  return registers;
}

void CallGuard::on_call_exit(Thread& thread, Call& call, Registers registers,
                             bool was_interrupted) {
  remember_restarted_call(thread, registers);
  const bool is_known = call.phase == Phase::Inside || call.phase == Phase::Restarted;
  const bool is_continuation = call.phase == Phase::Restarted && call.is_transfer;
  const bool is_same_wait = call.phase == Phase::Restarted && !call.is_transfer;
  call.is_at_watched_exit = is_known && call.is_watched;
  if (is_continuation) {
    const int64_t more = registers.call_result();
    call.original.set_call_result(call.original.call_result() + std::max<int64_t>(more, 0));
    registers = call.original;
    thread.set_registers(registers);
    if (more <= 0 && !is_interruption(more)) {
      const bool has_added_sigpipe =
          call.adds_sigpipe && more == -EPIPE && thread.has_unblocked_signal(false);
      call.phase = has_added_sigpipe ? Phase::FinishedWithSigpipe : Phase::Finished;
      call.deadline.reset();
      return;
    }
  }
  call.phase = Phase::Outside;
  call.original = registers;
  FileInquiry inquiry;
  const auto blocked = is_known ? BlockingCall::find(thread, registers, inquiry) : std::nullopt;
  if (!blocked && !inquiry.unanswered) return;
  // A socket has reasons of its own for a short count. A piece of a vector is no such count.
  const bool may_be_on_socket =
      (blocked && blocked->is_on_socket) || (inquiry.unanswered && registers.call_result() > 0);
  call.is_in_doubt = may_be_on_socket && !is_continuation && !was_interrupted &&
                     thread.queued_signals(false).empty() && thread.queued_signals(true).empty();
  // Another thread may have taken the signal that woke this one, leaving no trace in the queues.
  // So a send goes on, if a needless try would leave no mark. A receive could run past a boundary.
  const bool is_worth_a_try =
      blocked && blocked->is_quiet_send && call.first_inode && thread.process->threads.size() > 1;
  if (call.is_in_doubt && !is_worth_a_try) return;
  call.has_asked &= is_same_wait && call.file.has_value();
  // The kernel restarts a call only on its way through signal delivery, so make sure of that.
  call.phase = Phase::Disturbed;
  services_.interrupt(thread.tid);
}

void CallGuard::remember_restarted_call(const Thread& thread, const Registers& registers) {
  if (registers.call_result() == kRestartFromBlock &&
      syscall_name(registers.abi(), registers.call_number()) != "restart_syscall") {
    activity_.find(thread.tid)->restarted_call = registers.call_number();
  }
}

void CallGuard::on_signal_path_stop(Thread& thread) {
  const auto found = calls_.find(thread.tid);
  const Phase phase = found == calls_.end() ? Phase::Outside : found->second.phase;
  // A thread that is watched no more may make calls that we do not see, from this stop on.
  const bool is_at_watched_exit = found != calls_.end() && found->second.is_at_watched_exit;
  if (is_at_watched_exit) found->second.is_at_watched_exit = found->second.is_watched;
  if (phase == Phase::Disturbed) return;
  if (phase == Phase::Restarting) {
    thread.set_registers(found->second.original);
    found->second.phase = Phase::Disturbed;
    return;
  }
  const auto registers = thread.registers();
  if (!registers) return;
  remember_restarted_call(thread, *registers);
  const bool is_where_last_seen =
      found != calls_.end() &&
      std::memcmp(&registers->raw, &found->second.original.raw, sizeof registers->raw) == 0;
  if (phase == Phase::Finished && is_where_last_seen) return;
  if (phase == Phase::FinishedWithSigpipe && is_where_last_seen) {
    if (thread.stop == StopKind::Paused) return;  // An interrupt's stop overtakes the signal.
    if (thread.signal_to_deliver == SIGPIPE) thread.signal_to_deliver = 0;
    found->second.phase = Phase::Finished;
    return;
  }
  if (FileInquiry inquiry; BlockingCall::find(thread, *registers, inquiry) || inquiry.unanswered) {
    Call& call = calls_[thread.tid];
    call.has_asked = call.is_in_doubt = false;
    call.phase = Phase::Disturbed;
    // A sample can follow the exit of a watched call, whose entry gave its file and its start.
    if (is_at_watched_exit && is_where_last_seen) return;
    call.first_inode = inode_in_transfer(thread, *registers);
    call.started = activity_.sleep_start(thread.tid, has_signal(thread));
  } else if (phase != Phase::Outside) {
    found->second.phase = Phase::Outside;
  }
}

// Asking puts a signal back in the queue, and its stop brings us here again: so ask only once.
std::optional<BlockingCall> CallGuard::examine(Thread& thread, Call& call,
                                               const Registers& registers) {
  FileInquiry inquiry{.answer = call.has_asked ? call.file : std::nullopt};
  auto blocked = BlockingCall::find(thread, registers, inquiry);
  if (!inquiry.unanswered || std::exchange(call.has_asked, true)) return blocked;

  inquiry.answer = call.file = services_.ask_about_file(thread, *inquiry.unanswered);
  if (inquiry.answer) return BlockingCall::find(thread, registers, inquiry);
  if (call.is_in_doubt) return std::nullopt;
  // Each further signal would put the timeout off again; untraced, it disturbs nothing.
  if (!give_up_at_ && (!blocked || now() - call.started > kNegligibleWait)) {
    services_.withdraw(*thread.process,
                       "tracing disturbs its reads and writes, and sprof may neither look at its "
                       "descriptors (pidfd_getfd) nor have it do so; grant CAP_SYS_PTRACE");
  }
  return blocked;
}

void CallGuard::restart_if_disturbed(Thread& thread) {
  const auto found = calls_.find(thread.tid);
  if (found == calls_.end() || found->second.phase != Phase::Disturbed) return;
  Call& call = found->second;
  call.phase = Phase::Outside;
  const auto registers = thread.registers();
  if (!registers) return;
  // If a handler runs after all, a wait ends as it should; a transfer would lose its count.
  if (will_run_handler(thread).value_or(registers->call_result() > 0)) {
    // The kernel counts a sleep's remainder from our latest restart.
    FileInquiry inquiry;
    const auto wait = BlockingCall::find(thread, *registers, inquiry);
    if (wait && wait->remainder)
      wait->correct_remainder(thread, call.started + *wait->timeout - now());
    return;
  }
  // Another thread may have closed the descriptor, and given its number to something else.
  const bool is_file_gone =
      registers->call_result() > 0 && call.first_inode &&
      call.first_inode != inode_in_transfer(thread, *registers).value_or(*call.first_inode);
  auto blocked = is_file_gone ? std::nullopt : examine(thread, call, *registers);

  call.original = *registers;
  if (!blocked) {
    if (call.has_asked || is_file_gone) call.phase = Phase::Finished;
    return;
  }
  call.is_transfer = blocked->is_transfer;
  call.deadline.reset();
  if (blocked->remainder) {
    call.started = std::min(call.started, now() - (*blocked->timeout - *blocked->remainder));
  }
  if (blocked->timeout) call.deadline = call.started + *blocked->timeout;
  if (call.deadline && *call.deadline <= now()) {
    if (!call.is_transfer) call.original.set_call_result(blocked->result_at_timeout);
    thread.set_registers(call.original);
    call.phase = Phase::Finished;
    return;
  }
  if (call.is_transfer && give_up_at_ && *give_up_at_ <= now()) {
    notes_.add(thread.process->pid,
               "a transfer that was still blocked at detach returned a short count");
    call.phase = Phase::Finished;
    return;
  }
  if (!hand_over(thread, call, *blocked)) {
    call.phase = Phase::Restarting;
    call.adds_sigpipe = blocked->adds_sigpipe;
    if (call.deadline) timer_.call_by(*call.deadline);
    // Only its start tells a transfer that has timed out from one that we have cut short.
    if (thread.stop == StopKind::Signal || (call.is_transfer && call.deadline)) watch(thread);
  }
  blocked->restart.set_call_result(kRestartUnlessHandled);
  thread.set_registers(blocked->restart);
}

// Returns whether the wait goes on without us.
bool CallGuard::hand_over(Thread& thread, const Call& call, BlockingCall& blocked) {
  if ((!give_up_at_ && !call.is_being_released) || call.is_transfer) return false;
  if (!call.deadline) return true;
  if (give_up_at_ && *call.deadline <= std::min(*give_up_at_, now() + kShortWait)) return false;
  if (blocked.shorten(thread, std::max(nanoseconds(0), *call.deadline - now()))) return true;
  if (!give_up_at_ || *call.deadline <= *give_up_at_) return false;
  if (now() - call.started > kNegligibleWait) {
    notes_.add(thread.process->pid,
               "a wait that was still going on at detach began its timeout again");
  }
  return true;
}

void CallGuard::end_expired_waits() {
  std::vector<pid_t> expired;
  const Instant time = now();
  for (const auto& [tid, call] : calls_) {
    if (!depends_on_us(call) || call.phase == Phase::Disturbed) continue;
    const Instant end =
        std::min(call.deadline.value_or(Instant::max()), give_up_at_.value_or(Instant::max()));
    end <= time ? expired.push_back(tid) : timer_.call_by(end);
  }
  for (const pid_t tid : expired) services_.interrupt(tid);
}

void CallGuard::begin_detach() {
  give_up_at_ = now() + kLongestLinger;
  std::vector<pid_t> waiting;
  for (auto& [tid, call] : calls_) {
    // A thread that our exit woke from a call's entry would find that call interrupted.
    const bool may_stop_at_entry = !call.is_watched_to_the_end &&
                                   std::exchange(call.is_watched, false) &&
                                   call.phase != Phase::Inside && call.phase != Phase::Restarted;
    if (may_stop_at_entry || (depends_on_us(call) && !call.is_transfer)) waiting.push_back(tid);
  }
  for (const pid_t tid : waiting) services_.interrupt(tid);
}

void CallGuard::hand_over_for_good(Thread& thread) {
  give_up_at_ = now();
  restart_if_disturbed(thread);
}

bool CallGuard::is_idle() const {
  return std::none_of(calls_.begin(), calls_.end(),
                      [](const auto& entry) { return depends_on_us(entry.second); });
}

}  // namespace sprof
