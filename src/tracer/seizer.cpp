#include "tracer/seizer.hpp"

#include <unistd.h>

#include <algorithm>

#include "tracer/access.hpp"
#include "tracer/diagnosis.hpp"
#include "tracer/seccomp.hpp"
#include "tracer/seize.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kLongestClone(20);

Failure too_few_descriptors() {
  return Failure("sprof needs a descriptor for each process (RLIMIT_NOFILE); raise 'ulimit -n'");
}

void learn_abi(Process& process, pid_t tid) {
  const std::optional<Abi> abi = read_abi(tid);
  process.abi = abi.value_or(Abi::X86_64);
  process.abi_is_guessed = !abi;
}

}  // namespace

Result<> check_memory_is_open(const Thread& thread) {
  const TargetMemory& memory = thread.memory();
  if (memory.uses_scarce_descriptor()) return too_few_descriptors();
  if (memory.is_open() || !thread.signal_mask()) return {};  // It may have been killed.
  if (auto allowed = Access::of(thread).can_inspect(); !allowed) return allowed;
  return Failure("its memory could not be opened");
}

Seizer::Seizer(EventLoop& loop, const TracingPolicy& policy, TraceeTable& tracees,
               const ObserverList& observers, Waiter& waiter, SleeperGuard& sleepers)
    : policy_(policy),
      tracees_(tracees),
      observers_(observers),
      waiter_(waiter),
      sleepers_(sleepers),
      missed_threads_timer_(loop, [this] {
        for (Process* process : tracees_.processes()) seize_missed_threads(*process);
      }) {}

Result<> Seizer::seize_process(pid_t pid, Role role) {
  if (tracees_.find_process(pid) != nullptr) return {};
  const auto live = live_thread_of(pid);
  if (!live || status_of(*live).tracer == gettid()) return Failure::process_ended();
  const bool is_launched = role == Role::Launched;
  if (auto allowed = is_launched ? Result<>() : policy_.check_program(*live); !allowed)
    return allowed;
  if (role == Role::Descendant && TargetMemory(*live).uses_scarce_descriptor()) {
    return too_few_descriptors();
  }
  Process& process = tracees_.add_process(pid, nullptr, Abi::X86_64);
  process.role = role;
  process.began_with_our_filters = is_launched || began_with_our_filters(*live);
  if (!is_launched && !Access::of_untraced(*live).filters_allow("restart_syscall")) {
    process.sleeper_risk = SleeperRisk::UnknownFilter;
  }
  std::vector<Thread*> seized;
  const int error = seize_all_threads(process, *live, seized);
  // An exec by a thread that we had not yet reached replaces the leader without a report.
  const Thread* leader = tracees_.find_thread(pid);
  if (seized.empty() || (leader != nullptr && !leader->is_ours())) {
    tracees_.discard(process);
    if (error != 0) return Failure(explain_ptrace_failure(is_launched ? 0 : pid, error));
    // Its threads may be out of sight, rather than on the move.
    if (auto failure = reported_failure()) return Failure(*failure);
    if (!read_status(*live) && !has_vanished(*live)) return Failure("/proc does not show it");
    return seize_process(pid, role);
  }
  // Only now can no exec slip by unseen. Any of the threads may be on its way out.
  std::stable_partition(seized.begin(), seized.end(),
                        [&](Thread* each) { return each->tid == pid; });
  const Thread* opener = nullptr;
  for (const Thread* thread : seized) {
    process.space = tracees_.open_space((opener = thread)->tid);
    if (!status_of(opener->tid).has_no_memory()) break;
  }
  learn_abi(process, opener->tid);
  // It may have closed itself to us since.
  const bool is_closed =
      process.space->memory.is_refused() && !status_of(opener->tid).has_no_memory();
  if (error != 0 || is_closed) {
    process.tracing = Tracing::Releasing;
    for (Thread* thread : seized) thread->is_to_be_released = true;
    return Failure(explain_ptrace_failure(is_launched ? 0 : pid, error != 0 ? error : EACCES));
  }
  if (!is_launched) {
    // An observer may refuse, by an Error.
    for (TraceObserver* observer : observers_) observer->on_attach(process);
  }
  for (Thread* thread : seized) {
    if (thread->state != RunState::Gone)
      observers_.notify(&TraceObserver::on_thread_start, *thread);
  }
  missed_threads_timer_.call_in(kLongestClone);
  return {};
}

int Seizer::seize(pid_t tid, Tracing tracing) {
  int error = 0;
  while ((error = seize_unless_blocked(tid, ptrace_options(tracing))) == EINTR) {
    waiter_.reap_killed_threads();
  }
  return error;
}

int Seizer::seize_if_new(Process& process, pid_t tid, std::vector<Thread*>& seized) {
  if (tracees_.find_thread(tid) != nullptr) return 0;
  const int error = seize(tid, process.tracing);
  if (error == 0) {
    seized.push_back(&tracees_.add_thread(process, tid));
    return 0;
  }
  // A thread that has exited refuses, as does one that we inherited from its creator.
  const auto status = read_status(tid);
  return error != ESRCH && status && !status->is_dead() && status->tracer != gettid() ? error : 0;
}

int Seizer::seize_new_threads(Process& process, std::vector<Thread*>& seized, pid_t except) {
  for (size_t before = SIZE_MAX; before != seized.size();) {
    before = seized.size();
    std::vector<pid_t> tids = list_threads(process.pid);
    // Once the leader is traced, ignored signals wake threads, and each must be ours by then.
    if (process.sleeper_risk != SleeperRisk::None) std::reverse(tids.begin(), tids.end());
    for (const pid_t tid : tids) {
      if (const int error = tid == except ? 0 : seize_if_new(process, tid, seized)) return error;
    }
  }
  return 0;
}

// Sleepers that need a guard must have it before the leader is traced. Yet none may be stopped
// until the other threads are all ours: a SIGCHLD for a stopped thread wakes another. Each step
// leaves a gap until the next, so the slow reading of /proc comes before them all.
int Seizer::seize_all_threads(Process& process, pid_t live_thread, std::vector<Thread*>& seized) {
  const auto long_sleepers = SleeperGuard::find_long_sleepers(process, live_thread);
  if (!long_sleepers) return seize_new_threads(process, seized);
  const auto guard_unless = [&](int error) {
    if (error == 0) sleepers_.watch_all_but(*long_sleepers, process);
    return error;
  };
  if (const int error = guard_unless(seize_new_threads(process, seized, process.pid))) return error;
  if (const int error = guard_unless(seize_if_new(process, process.pid, seized))) return error;
  return guard_unless(seize_new_threads(process, seized));
}

void Seizer::seize_missed_threads(Process& process) {
  if (!process.is_traced_whole() || process.threads.empty()) return;
  std::vector<Thread*> seized;
  seize_new_threads(process, seized);
  for (Thread* thread : seized) observers_.notify(&TraceObserver::on_thread_start, *thread);
}

Result<> Seizer::seize_thread(pid_t pid, pid_t tid) {
  // For us it has: the user has been told why.
  if (tracees_.is_withdrawn(pid)) return Failure::process_ended();
  if (Thread* thread = tracees_.find_thread(tid)) {
    if (thread->process->is_traced_whole()) return {};
    thread->is_to_be_released = false;
    if (thread->is_ours()) return {};
    tracees_.remove_thread(*thread);  // An untraced thread has taken its id by exec.
  }
  Process* process = tracees_.find_process(pid);
  // A thread of a process that is traced whole has ended, or will be reported by its creator.
  if (process != nullptr && process->is_traced_whole()) return Failure::process_ended();
  if (auto allowed = policy_.check_program(tid); !allowed) return allowed;
  if (TargetMemory(tid).uses_scarce_descriptor()) return too_few_descriptors();
  // Ignored signals would then wake its other threads too, out of our sight.
  if (tid == pid && !Access::can_suspend_filters() &&
      !Access::of_untraced(tid).filters_allow("restart_syscall") && list_threads(pid).size() > 1) {
    return Failure(
        "its seccomp filter might kill its other threads for resuming a sleep; --clock ptrace "
        "guards them all");
  }
  if (const int error = seize(tid, Tracing::SingleThreads)) {
    return Thread{tid}.has_exited() ? Failure::process_ended()
                                    : Failure(explain_ptrace_failure(pid, error));
  }
  if (process == nullptr) {
    // Only now can no exec slip by unseen.
    process = &tracees_.add_process(pid, tracees_.open_space(tid), Abi::X86_64);
    learn_abi(*process, tid);
    process->tracing = Tracing::SingleThreads;
    process->began_with_our_filters = began_with_our_filters(tid);
  }
  observers_.notify(&TraceObserver::on_thread_start, tracees_.add_thread(*process, tid));
  return {};
}

}  // namespace sprof
