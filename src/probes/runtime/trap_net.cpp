#include "probes/runtime/trap_net.hpp"

#include <algorithm>
#include <set>

#include "arch/x86/trap_handler.hpp"
#include "tracer/inject/hardware_breakpoint.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kLookForResetPeriod(100);
constexpr std::chrono::milliseconds kUsualOwnUse(20);
constexpr std::chrono::seconds kLongestOwnUse(5);
constexpr std::chrono::seconds kLongestVfork(1);

constexpr uint64_t kHasRestorer = 0x04000000;  // SA_RESTORER, which the C library keeps to itself.
constexpr uint64_t kSignalSetSize = 8;
constexpr unsigned kRestorerField = 2;
using KernelSigaction = std::array<uint8_t, 32>;

bool set_sigtrap_action(RemoteCalls& calls, RuntimeAddress action) {
  return calls.call("rt_sigaction", {SIGTRAP, action.value, 0, kSignalSetSize}) == 0;
}

std::optional<KernelSigaction> get_sigtrap_action(RemoteCalls& calls, const Thread& thread) {
  KernelSigaction action{};
  const auto place = calls.push(action);
  const bool has_it = place &&
                      calls.call("rt_sigaction", {SIGTRAP, 0, place->value, kSignalSetSize}) == 0 &&
                      thread.memory().read(*place, action);
  return has_it ? std::optional(action) : std::nullopt;
}

// The restorer tells whose action it is, since a reset spares it.
bool has_restorer(const KernelSigaction& action, RuntimeAddress restorer, Abi abi) {
  const unsigned word = word_size(abi);
  return std::ranges::equal(std::span(action).subspan(size_t{kRestorerField} * word, word),
                            bytes_of(restorer.value).first(word));
}

bool is_vfork_child(const Process& process, Tracer& tracer) {
  const auto waits = [](const Thread* thread) {
    return thread->awaits_vfork_child || thread->state == RunState::InVfork;
  };
  return std::ranges::any_of(tracer.processes(), [&](const Process* other) {
    return other != &process && other->space == process.space &&
           std::ranges::any_of(other->threads, waits);
  });
}

}  // namespace

Result<> TrapNet::map(TargetMapper& mapper, Abi abi) {
  const auto page = mapper.map_code(kPageSize);
  if (!page) return page.failure();
  const uint64_t start = page->start.value;
  const std::array<uint64_t, 5> action{start + TRAP_HANDLER_ENTRY,
                                       SA_SIGINFO | SA_ONSTACK | kHasRestorer, start, UINT64_MAX,
                                       UINT64_MAX};
  if (!memory_.target().write(page->start, trap_handler_code(abi)) ||
      !memory_.target().write_words(page->start + TRAP_HANDLER_ACTION, action, word_size(abi))) {
    return Failure("its memory cannot be written");
  }
  page_ = page->start;
  return {};
}

void TrapNet::inherit(const TrapNet& parent, pid_t child) {
  page_ = parent.page_;
  owner_ = parent.owner_ != 0 ? child : 0;
  state_ = parent.state_;
  stubs_unblock_sigtrap_ = parent.stubs_unblock_sigtrap_;
  expects_filter_ = parent.expects_filter_;
  is_given_up_ = parent.is_given_up_;
}

void TrapNet::after_allocator_trap(Thread& thread) {
  const Process& process = *thread.process;
  if (owner_ == 0 && !is_vfork_child(process, context_.tracer)) owner_ = process.pid;
  // A freeze may be for a SIGTRAP of the program's, or for taking the probes out.
  if (is_given_up_ || process.pid != owner_ || process.space->freezes > 0) return;
  look_for_reset(thread);
  if (!is_given_up_ && state_ != State::Raised && is_own_use_over(thread)) raise(thread);
}

// Once a thread has trapped with SIGTRAP blocked, stubs unblock it first. No sooner, so that other
// programs make no system call of ours.
void TrapNet::look_for_reset(Thread& thread) {
  if (state_ != State::Raised) return;
  const bool suspects_it =
      (expects_filter_ || !stubs_unblock_sigtrap_) && blocks_other_signals(thread);
  if (!suspects_it && now() - last_look_ < kLookForResetPeriod) return;
  last_look_ = now();
  const auto status = read_status(thread.tid);
  if (!status || (status->caught_signals & signal_bit(SIGTRAP)) != 0) return;
  state_ = State::Reset;
  if (expects_filter_ || !Access::of(thread).filters_allow("rt_sigprocmask")) {
    return give_up(thread);
  }
  stubs_unblock_sigtrap_ = true;
  memory_.write_control(offsetof(StubControl, signals_to_unblock), signal_bit(SIGTRAP));
}

// Nothing tells when the thread has made its system call, but it does so before it next sleeps.
bool TrapNet::is_own_use_over(const Thread& trapped) const {
  if (own_user_ == 0 || own_user_ == trapped.tid || now() - own_use_ >= kLongestOwnUse) return true;
  if (now() - own_use_ < kUsualOwnUse) return false;
  const char state = status_of(own_user_).state;
  return state != 'R' && state != 't';
}

void TrapNet::raise(Thread& thread) {
  if (state_ == State::Lowered) context_.sigtrap.repair(thread);
  RemoteCalls calls(context_.tracer, thread);
  const auto former = get_sigtrap_action(calls, thread);
  const bool is_kept =
      former && (has_restorer(*former, page_, thread.process->abi) ||
                 memory_.target().write(page_ + TRAP_HANDLER_FORMER_ACTION, *former));
  if (is_kept && set_sigtrap_action(calls, page_ + TRAP_HANDLER_ACTION)) {
    state_ = State::Raised;
    own_user_ = 0;
    last_look_ = now();
    context_.sigtrap.after_our_step(thread);  // An exec would lose an action of SIG_IGN.
  } else {
    is_given_up_ = true;
  }
}

// It may have been raised in a parent, or replaced by a raw system call, so this asks the kernel.
void TrapNet::lower(Thread& thread) {
  if (owner_ == 0) return;
  RemoteCalls calls(context_.tracer, thread);
  const auto action = get_sigtrap_action(calls, thread);
  const bool is_ours =
      action ? has_restorer(*action, page_, thread.process->abi) : state_ != State::Lowered;
  if (is_ours && !set_sigtrap_action(calls, page_ + TRAP_HANDLER_FORMER_ACTION)) return;
  if (thread.process->pid == owner_) state_ = State::Lowered;
}

void TrapNet::give_up(Thread& thread) {
  lower(thread);
  is_given_up_ = true;
}

bool TrapNet::before_own_use(Thread& thread) {
  if (owner_ == 0 || thread.process->pid == owner_) {
    own_user_ = thread.tid;
    own_use_ = now();
    if (state_ == State::Lowered) return false;
  }
  lower(thread);
  return true;
}

// The filter might forbid the stubs' system call, and ours that lowers the net.
void TrapNet::before_seccomp_filter(Thread& thread, bool can_make_calls) {
  expects_filter_ = true;
  if (stubs_unblock_sigtrap_) {
    memory_.write_control(offsetof(StubControl, signals_to_unblock), uint64_t{0});
  }
  if (Access::can_suspend_filters() || (owner_ != 0 && thread.process->pid != owner_)) return;
  if (can_make_calls) lower(thread);
  is_given_up_ = true;
}

void TrapNet::await_end_of_vfork(const Process& process) {
  if (state_ == State::Lowered || process.pid != owner_ || process.space->freezes > 0) return;
  const auto can_be_stopped = [&] {
    return process.threads.empty() || std::ranges::any_of(process.threads, [](const Thread* each) {
             return each->state != RunState::InVfork;
           });
  };
  if (!can_be_stopped()) context_.tracer.waiter().run_until(can_be_stopped, kLongestVfork);
}

void TrapNet::remove(const std::vector<Thread*>& frozen) {
  is_given_up_ = true;
  std::set<pid_t> seen;
  for (Thread* thread : frozen) {
    if (seen.insert(thread->process->pid).second) lower(*thread);
    // It may have been stopped between a stub's system call and its trap.
    if (stubs_unblock_sigtrap_) block_sigtrap_again(*thread);
  }
  if (state_ != State::Lowered) memory_.keep_mapped();
}

}  // namespace sprof
