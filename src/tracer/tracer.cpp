#include "tracer/tracer.hpp"

#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>

#include "os/procfs.hpp"
#include "tracer/diagnosis.hpp"
#include "tracer/inject/remote_calls.hpp"
#include "tracer/seccomp.hpp"
#include "tracer/seize.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kTidyDelay(20);
constexpr std::chrono::seconds kLongestBorrow(5);

constexpr const char* kDescriptorObstacle =
    "sprof needs a descriptor for each process (RLIMIT_NOFILE); raise 'ulimit -n'";

// Without TRACESYSGOOD, our death would turn a system-call stop into a fatal SIGTRAP.
constexpr long kLoneThreadOptions = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;

void learn_abi(Process& process, pid_t tid) {
  const std::optional<Abi> abi = read_abi(tid);
  process.abi = abi.value_or(Abi::X86_64);
  process.abi_is_guessed = !abi;
}

}  // namespace

Tracer::Tracer(EventLoop& loop, Activity& activity, Notes& notes, bool follow_children)
    : activity_(activity),
      notes_(notes),
      follow_children_(follow_children),
      event_source_(
          loop, [this] { handle_ready_events(); }, events_.descriptor()),
      tidy_timer_(loop, [this] { tidy_up(); }),
      guard_(loop, activity, notes,
             {[this](pid_t tid) {
                if (Thread* thread = find_thread(tid)) interrupt(*thread);
              },
              [this](Thread& thread, int descriptor) {
                RemoteCalls calls(*this, thread);
                return ask_thread_about_file(calls, thread, descriptor);
              },
              [this](Process& process, const std::string& reason) { withdraw(process, reason); }}) {
  Access::can_suspend_filters();  // Reads our own standing while descriptors are plentiful.
}

Tracer::~Tracer() = default;

// Even unfollowed children are caught at birth, since they inherit our changes.
long Tracer::trace_options(const Process& process) {
  if (!process.is_whole) return kLoneThreadOptions;
  return kLoneThreadOptions | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
         PTRACE_O_TRACEVFORKDONE;
}

std::shared_ptr<AddressSpace> Tracer::open_space(pid_t tid) {
  auto space = std::make_shared<AddressSpace>(tid);
  space->memory.fall_back_on([this, wanted = space.get()](bool must_be_stopped) {
    pid_t found = 0;
    for (const auto& [other, thread] : threads_) {
      if (thread->process->space.get() != wanted) continue;
      if (thread->state == RunState::Stopped) return other;
      // A leader may have exited without a word.
      if (!must_be_stopped && (found == 0 || other != thread->process->pid)) found = other;
    }
    return found;
  });
  return space;
}

// Without its memory we could neither unwind a process nor hide our stops from it.
Obstacle Tracer::obstacle_to_following(const Thread& thread) const {
  const TargetMemory& memory = thread.memory();
  if (memory.uses_scarce_descriptor()) return kDescriptorObstacle;
  if (memory.is_open() || !thread.signal_mask()) return std::nullopt;  // It may have been killed.
  return Access::of(thread).to_inspect().value_or("its memory could not be opened");
}

std::optional<std::string> Tracer::seize_process(pid_t pid, Role role) {
  if (processes_.contains(pid)) return std::nullopt;
  const auto live = live_thread_of(pid);
  if (!live || status_of(*live).tracer == gettid()) return "";
  const bool is_launched = role == Role::Launched;
  if (auto reason = is_launched ? std::nullopt : reason_to_release(*live)) return reason;
  if (role == Role::Descendant && TargetMemory(*live).uses_scarce_descriptor()) {
    return kDescriptorObstacle;
  }
  Process& process = add_process(pid, nullptr, Abi::X86_64);
  process.is_being_launched = is_launched;
  process.began_with_our_filters = is_launched || began_with_our_filters(*live);
  process.had_unknown_filter =
      !is_launched && !Access::of_untraced(*live).filters_allow("restart_syscall");
  process.is_named_target = role != Role::Descendant;
  std::vector<Thread*> seized;
  const int error = seize_new_threads(process, seized);
  // An exec by a thread that we had not yet reached replaces the leader without a report.
  if (seized.empty() || (threads_.contains(pid) && !threads_.at(pid)->is_ours())) {
    discard(process);
    if (error != 0) return explain_ptrace_failure(is_launched ? 0 : pid, error);
    // Its threads may be out of sight, rather than on the move.
    if (auto failure = reported_failure()) return failure;
    if (!read_status(*live) && !has_vanished(*live)) return "/proc does not show it";
    return seize_process(pid, role);
  }
  // Only now can no exec slip by unseen. Any of the threads may be on its way out.
  std::stable_partition(seized.begin(), seized.end(),
                        [&](Thread* each) { return each->tid == pid; });
  const Thread* opener = nullptr;
  for (const Thread* thread : seized) {
    process.space = open_space((opener = thread)->tid);
    if (!status_of(opener->tid).has_no_memory()) break;
  }
  learn_abi(process, opener->tid);
  // It may have closed itself to us since.
  const bool is_closed =
      process.space->memory.is_refused() && !status_of(opener->tid).has_no_memory();
  if (error != 0 || is_closed) {
    process.is_whole = process.is_followed = false;
    for (Thread* thread : seized) thread->is_to_be_released = true;
    return explain_ptrace_failure(is_launched ? 0 : pid, error != 0 ? error : EACCES);
  }
  guard_short_sleepers(process);
  for (TraceObserver* observer : observers_) {
    if (!is_launched) observer->on_attach(process);  // It may refuse, by an Error.
  }
  for (Thread* thread : seized) {
    if (thread->state != RunState::Gone) notify(&TraceObserver::on_thread_start, *thread);
  }
  tidy_timer_.call_in(kTidyDelay);
  return std::nullopt;
}

int Tracer::seize(pid_t tid, long options) {
  int error = 0;
  while ((error = seize_unless_blocked(tid, options)) == EINTR) {
    for (const auto& [other, thread] : threads_) {
      const auto event = other == thread->process->pid ? std::nullopt : ChildEvents::peek(other);
      if (!event || event->is_stop()) continue;
      ChildEvents::collect(other, false);
      reaped_early_.push_back(*event);
      event_source_.call_at(now());
    }
  }
  return error;
}

// For a process that observers have not heard of.
void Tracer::discard(Process& process) {
  for (const Thread* thread : process.threads) {
    activity_.remove(thread->tid);
    threads_.erase(pid_t{thread->tid});
  }
  processes_.erase(pid_t{process.pid});
}

int Tracer::seize_new_threads(Process& process, std::vector<Thread*>& seized) {
  for (size_t before = SIZE_MAX; before != seized.size();) {
    before = seized.size();
    std::vector<pid_t> tids = list_threads(process.pid);
    // Once the leader is traced, ignored signals wake threads, and each must be ours by then.
    if (process.had_unknown_filter) std::reverse(tids.begin(), tids.end());
    for (const pid_t tid : tids) {
      if (threads_.contains(tid)) continue;
      const int error = seize(tid, trace_options(process));
      if (error == 0) {
        seized.push_back(&add_thread(process, tid));
        continue;
      }
      // A thread that has exited refuses, as does one that we inherited from its creator.
      const auto status = read_status(tid);
      if (error != ESRCH && status && !status->is_dead() && status->tracer != gettid()) {
        return error;
      }
    }
  }
  return 0;
}

// A thread whose creator was inside clone when it was seized is born untraced.
void Tracer::catch_up(Process& process) {
  if (!process.is_whole || process.threads.empty()) return;
  std::vector<Thread*> seized;
  seize_new_threads(process, seized);
  for (Thread* thread : seized) notify(&TraceObserver::on_thread_start, *thread);
}

void Tracer::tidy_up() {
  for (Process* process : processes()) catch_up(*process);
  // A creator that is killed at the wrong moment never reports its child.
  std::erase_if(strays_, [](const auto& entry) {
    if (now() - entry.second.since < kLongestStray) return false;
    ptrace(PTRACE_DETACH, entry.first, nullptr, 0);
    return true;
  });
  if (!strays_.empty()) tidy_timer_.call_in(kLongestStray);
}

std::optional<std::string> Tracer::seize_thread(pid_t pid, pid_t tid) {
  if (withdrawn_.contains(pid)) return "";
  if (Thread* thread = find_thread(tid)) {
    if (thread->process->is_whole) return std::nullopt;
    thread->is_to_be_released = false;
    if (thread->is_ours()) return std::nullopt;
    remove_thread(*thread);  // An untraced thread has taken its id by exec.
  }
  // A thread of a process that is traced whole will be reported by its creator.
  if (processes_.contains(pid) && processes_.at(pid)->is_whole) return "";
  if (auto reason = reason_to_release(tid)) return reason;
  if (TargetMemory(tid).uses_scarce_descriptor()) return kDescriptorObstacle;
  // Ignored signals would then wake its other threads too, out of our sight.
  if (tid == pid && !Access::can_suspend_filters() &&
      !Access::of_untraced(tid).filters_allow("restart_syscall") && list_threads(pid).size() > 1) {
    return "its seccomp filter might kill its other threads for resuming a sleep; --clock ptrace "
           "guards them all";
  }
  if (const int error = seize(tid, kLoneThreadOptions)) {
    return Thread{tid}.has_exited() ? "" : explain_ptrace_failure(pid, error);
  }
  if (!processes_.contains(pid)) {
    // Only now can no exec slip by unseen.
    Process& process = add_process(pid, open_space(tid), Abi::X86_64);
    learn_abi(process, tid);
    process.is_whole = false;
    process.began_with_our_filters = began_with_our_filters(tid);
  }
  notify(&TraceObserver::on_thread_start, add_thread(*processes_.at(pid), tid));
  return std::nullopt;
}

void Tracer::release_if_alone(Thread& thread) {
  if (!thread.process->is_whole) thread.is_to_be_released = true;
}

Thread* Tracer::find_thread(pid_t tid) {
  const auto found = threads_.find(tid);
  return found == threads_.end() ? nullptr : found->second.get();
}

std::vector<Process*> Tracer::processes() {
  std::vector<Process*> all;
  all.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) all.push_back(process.get());
  return all;
}

Process& Tracer::add_process(pid_t pid, std::shared_ptr<AddressSpace> space, Abi abi) {
  withdrawn_.erase(pid);  // The id is in use again.
  return *(processes_[pid] = std::make_unique<Process>(Process{pid, abi, std::move(space)}));
}

Thread& Tracer::add_thread(Process& process, pid_t tid) {
  Thread& thread = *(threads_[tid] = std::make_unique<Thread>(Thread{tid, &process}));
  process.threads.push_back(&thread);
  activity_.add(process.pid, tid);
  return thread;
}

void Tracer::remove_thread(Thread& thread) {
  if (thread.state == RunState::Gone) return;
  Process& process = *thread.process;
  thread.state = RunState::Gone;
  std::erase(process.threads, &thread);
  ended_.emplace_back(std::move(threads_.extract(thread.tid).mapped()));
  guard_.forget_thread(thread.tid);
  notify(&TraceObserver::on_thread_end, thread);
  activity_.remove(thread.tid);
  if (!process.threads.empty()) return;
  adopt_strays_of(process);
  guard_.forget_process(process.pid);
  ended_.emplace_back(std::move(processes_.extract(process.pid).mapped()));
  notify(&TraceObserver::on_process_end, process);
  if (process.space.use_count() > 1) return;
  // Hundreds may end in one turn of the event loop.
  process.space->memory.close();
  process.space->mappings.close();
}

void Tracer::borrow_thread(Process& process, const std::function<void(Thread&)>& job) {
  const auto disturbance = [&](const Thread* thread) {
    if (thread->state == RunState::Stopped) return thread->stop == StopKind::Spawn ? 4 : 0;
    if (thread->state == RunState::InVfork ||
        (thread->tid == process.pid && thread->has_exited())) {
      return 4;
    }
    const WatchedThread* seen = activity_.find(thread->tid);
    if (seen->is_running) return 1;
    return stop_would_disturb(decode_call(process.abi, seen->sleep.call_number,
                                          seen->sleep.arguments, thread->memory()))
               ? 3
               : 2;
  };
  bool is_done = false;
  const auto attempt = [&](Thread& thread) {
    if (!std::exchange(is_done, true)) job(thread);
  };
  for (const Thread* thread : process.threads) activity_.look_at(thread->tid);
  for (const Instant end = now() + kLongestBorrow;
       !is_done && !process.threads.empty() && now() < end;) {
    Thread& thread = **std::min_element(process.threads.begin(), process.threads.end(),
                                        [&](const Thread* one, const Thread* other) {
                                          return disturbance(one) < disturbance(other);
                                        });
    if (thread.state == RunState::Stopped && thread.stop != StopKind::Spawn) return job(thread);
    const pid_t tid = thread.tid;
    jobs_[tid] = attempt;
    interrupt(thread);
    run_until([&] { return !jobs_.contains(tid) || thread.state == RunState::Gone; }, kTidyDelay);
    jobs_.erase(tid);
  }
}

}  // namespace sprof
