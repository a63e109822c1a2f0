#include "probes/runtime/probe_engine.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace sprof {
namespace {

// Samples wait in perf's ring for less than this.
constexpr std::chrono::milliseconds kLatestSample(500);

constexpr std::chrono::milliseconds kInspectionPeriod(500);
constexpr int kRestPerInspection = 200;

// A log may take days to fill, but its times can be converted accurately only while they are fresh.
constexpr std::chrono::milliseconds kReplayPeriod(250);

bool is_spawning(const Thread& thread) {
  return thread.is_in_callback && thread.stop == StopKind::Spawn;
}

}  // namespace

ProbeEngine::ProbeEngine(EventLoop& loop, Tracer& tracer, Notes& notes, CodeReader read_code,
                         ProbeSettings settings)
    : catalog_(std::move(settings)),
      sigtrap_(tracer, notes),
      context_{tracer,
               notes,
               catalog_,
               sigtrap_,
               std::move(read_code),
               [this] { replay_timer_.call_in({}); },
               [this](pid_t pid, const InstalledPatch& installed) { retire(pid, installed); }},
      replay_timer_(loop, [this] { replay_all(); }),
      inspection_timer_(loop, [this] { inspect_all(); }) {
  inspection_timer_.call_in(kInspectionPeriod);
}

void ProbeEngine::replay_all() {
  for (const auto& [pid, space] : spaces_) space->timer().replay();
  replay_timer_.call_in(kReplayPeriod);
}

void ProbeEngine::collect_all() {
  if (results_are_held_) return;
  for (Process* process : context_.tracer.processes()) {
    if (const auto space = space_of(*process)) space->refresh_callers(*process);
  }
  for (const auto& [pid, space] : spaces_) space->collect();
}

ProbeCatalog& ProbeEngine::results() {
  collect_all();
  return catalog_;
}

void ProbeEngine::set_recording(bool is_recording) {
  if (catalog_.is_recording == is_recording) return;
  collect_all();
  catalog_.is_recording = is_recording;
  if (!is_recording) return;
  for (const auto& [pid, space] : spaces_) space->patches().rearm_one_shots();
}

void ProbeEngine::hold_results(bool is_held) {
  collect_all();
  results_are_held_ = is_held;
}

void ProbeEngine::clear() {
  const bool was_recording = std::exchange(catalog_.is_recording, false);
  collect_all();
  catalog_.clear_totals();
  catalog_.is_recording = was_recording;
  for (const auto& [pid, space] : spaces_) space->patches().rearm_one_shots();
}

std::shared_ptr<ProbedSpace> ProbeEngine::space_of(const Process& process) const {
  const auto found = spaces_.find(process.pid);
  return found != spaces_.end() ? found->second : nullptr;
}

ptrdiff_t ProbeEngine::count_processes_in(const ProbedSpace& space) const {
  return std::ranges::count_if(spaces_,
                               [&](const auto& entry) { return entry.second.get() == &space; });
}

void ProbeEngine::start(Process& process, pid_t tid, bool must_succeed) {
  std::vector<LoadedCode> code = context_.read_code(process.pid, tid);
  if (!catalog_.concerns(code)) return;
  const auto space = std::make_shared<ProbedSpace>(context_, process.space);
  spaces_[process.pid] = space;
  const Result<> result = space->update(process, std::move(code));
  if (result || space_of(process) != space) return;  // It has ended, or called exec.
  const auto& patches = space->patches().all();
  const auto is_wanted = [](const InstalledPatch& installed) {
    return installed.module->is_wanted;
  };
  if (must_succeed && std::none_of(patches.begin(), patches.end(), is_wanted)) {
    throw Error("{}", result.reason());
  }
  context_.notes.add_loss(process.pid, result.reason());
}

// The trap may have come in the middle of other work on this space, so removing has to wait.
void ProbeEngine::review(ProbedSpace& space, Thread* trapped) {
  if (!space.hazards().can_go_on()) {
    context_.tracer.defer(trapped, [this] { withdraw_where_needed(); });
  }
}

void ProbeEngine::withdraw_where_needed() {
  for (Process* process : context_.tracer.processes()) {
    const auto space = process->threads.empty() ? nullptr : space_of(*process);
    if (space && !space->hazards().can_go_on()) before_release(*process);
  }
}

void ProbeEngine::inspect_all() {
  const Instant start = now();
  for (const auto& [pid, space] : spaces_) space->look_for_lost_probes();
  inspection_timer_.call_in(
      std::max<nanoseconds>(kInspectionPeriod, (now() - start) * kRestPerInspection));
  withdraw_where_needed();
  note_single_threads();
}

void ProbeEngine::note_single_threads() {
  for (const Process* process : context_.tracer.processes()) {
    const auto space = process->threads.size() == 1 ? space_of(*process) : nullptr;
    if (space && space->patches().is_contended() && count_processes_in(*space) == 1) {
      space->patches().note_single_thread();
    }
  }
}

void ProbeEngine::on_attach(Process& process) {
  if (const auto tid = live_thread_of(process.pid)) start(process, *tid, process.is_named());
}

void ProbeEngine::on_fork(Thread& child, Process& parent) {
  const auto space = space_of(parent);
  if (!space) return;
  Process& process = *child.process;
  sigtrap_.inherit(process.pid, parent.pid);
  if (process.space == parent.space) {
    spaces_[process.pid] = space;
    const auto waits = [](const Thread* thread) {
      return is_spawning(*thread) && thread->awaits_vfork_child;
    };
    if (std::none_of(parent.threads.begin(), parent.threads.end(), waits)) {
      space->patches().expect_contention();
      space->counter().lock_all();
    }
    return;
  }
  if (space->is_untouched()) {  // It forked while we were attaching.
    if (process.is_recorded()) start(process, child.tid, false);
    return;
  }
  const auto copy = std::make_shared<ProbedSpace>(*space, child);
  spaces_[process.pid] = copy;
  // It has forked by a raw system call. This child can be unpatched, but the next one may not be.
  if (process.space->memory.is_refused()) {
    space->hazards().require(Access::of(child).can_inspect());
    const auto is_forking = [](const Thread* thread) { return thread->is_in_callback; };
    const auto forking = std::find_if(parent.threads.begin(), parent.threads.end(), is_forking);
    review(*space, forking != parent.threads.end() ? *forking : nullptr);
  }
  if (!process.is_recorded()) return;
  if (space->is_updating()) {
    const Result<> result = copy->update(process, context_.read_code(process.pid, child.tid));
    if (!result) context_.notes.add_loss(process.pid, result.reason());
  }
  copy->patches().expect_contention();
  space->patches().expect_contention();
  review(*copy, &child);
}

void ProbeEngine::on_exec(Thread& thread, pid_t /*former_tid*/) {
  Process& process = *thread.process;
  if (spaces_.contains(process.pid)) sigtrap_.after_exec(thread);
  leave(process.pid);
  if (process.is_recorded()) start(process, thread.tid, process.is_launching());
  if (const auto space = space_of(process)) review(*space, &thread);
}

void ProbeEngine::on_thread_start(Thread& thread) {
  const auto space = space_of(*thread.process);
  if (!space || thread.tid == thread.process->pid) return;
  space->patches().expect_contention();
  if (thread.is_in_callback) {
    std::vector<Thread*> with_creator;
    std::ranges::copy_if(thread.process->threads, std::back_inserter(with_creator),
                         [&](const Thread* each) { return each == &thread || is_spawning(*each); });
    space->counter().admit(with_creator);
  } else if (space->counter().owners() == ArcOwners::OnlyThread) {
    space->counter().lock_all();  // It was born during the attach, out of our sight.
  }
  space->timer().on_thread_start(thread);
}

void ProbeEngine::on_thread_end(Thread& thread) {
  if (const auto space = space_of(*thread.process)) space->timer().on_thread_end(thread);
}

void ProbeEngine::on_process_end(Process& process) {
  leave(process.pid);
  sigtrap_.forget(process.pid);
}

void ProbeEngine::leave(pid_t pid) {
  const auto entry = spaces_.extract(pid);
  if (!entry) return;
  if (count_processes_in(*entry.mapped()) == 0) {
    entry.mapped()->collect();
    entry.mapped()->timer().finish();
  }
  for (const InstalledPatch& installed : entry.mapped()->patches().all()) retire(pid, installed);
}

void ProbeEngine::retire(pid_t pid, const InstalledPatch& installed) {
  while (!retired_.empty() && now() - retired_.front().since > kLatestSample) retired_.pop_front();
  retired_.push_back({pid, installed, now()});
  retired_.back().installed.counters = nullptr;
  retired_.back().installed.bytes = nullptr;
}

void ProbeEngine::note_other_trap(Thread& thread) {
  sigtrap_.after_our_trap(thread);
  if (const auto space = space_of(*thread.process))
    space->timer().note_breakpoint(thread.tid, false);
}

SignalFate ProbeEngine::on_signal(Thread& thread, const siginfo_t& info) {
  const auto space = space_of(*thread.process);
  if (!space) return SignalFate::Deliver;
  const bool is_trap = info.si_signo == SIGTRAP;
  if (info.si_code == SI_KERNEL &&
      (is_trap ? space->redirector().claim_trap(thread)
               : info.si_signo == SIGSEGV && space->hazards().claim_counter_fault(thread))) {
    review(*space, &thread);
    return SignalFate::Suppress;
  }
  const auto corrected = space->redirector().prepare_for_signal(thread, info);
  review(*space, &thread);  // Stepping out of a stub may have passed a hook.
  if (corrected && !is_trap) {
    Stepper::enter_handler(context_.tracer, thread, *corrected);
    return SignalFate::Suppress;
  }
  if (!is_trap) return SignalFate::Deliver;
  // Remote calls end sigsuspend's temporary mask. The signal then waits for the call's restart.
  const bool must_wait = space->net().before_own_use(thread) &&
                         (thread.signal_mask().value_or(0) & signal_bit(SIGTRAP)) != 0;
  return must_wait ? SignalFate::Deliver : sigtrap_.deliver(thread, info);
}

void ProbeEngine::before_release(Process& process) {
  const auto space = space_of(process);
  if (!space) return;
  before_removal(process);
  space->net().await_end_of_vfork(process);
  if (space_of(process) != space) return;  // That may freeze, and so see it end or call exec.
  // Its memory may be a vfork parent's, which is still being recorded.
  const auto is_deprived = [&](const Process* other) {
    return other->space == process.space && other->is_recorded() && other != &process;
  };
  const std::vector<Process*> all = context_.tracer.processes();
  if (!context_.tracer.is_detaching() && std::any_of(all.begin(), all.end(), is_deprived)) {
    space->hazards().require(Failure("a child that shares its memory had to be let go"));
  }
  space->remove(process);
  space->timer().finish();
  const Result<> status = space->hazards().can_go_on();
  if (!status && (process.is_recorded() || !process.space->memory.is_refused())) {
    context_.notes.add_loss(process.pid, "its probes were taken out, since " + status.reason());
  }
  // Freezing may have shown us a vfork, whose child has lost its probes too.
  std::erase_if(spaces_, [&](const auto& entry) {
    if (entry.second != space) return false;
    for (const InstalledPatch& installed : space->patches().all()) retire(entry.first, installed);
    return true;
  });
}

bool ProbeEngine::translate(pid_t pid, Snapshot& snapshot) const {
  if (snapshot.registers.sp() == RemoteCalls::kStackPointer) return true;
  const RuntimeAddress pc = snapshot.registers.pc();
  for (const CalibrationRun& run : context_.calibration_runs) {
    if (!run.code.contains(pc) || !run.stack.contains(snapshot.registers.sp())) continue;
    snapshot = {run.registers};
    return true;
  }
  if (const auto found = spaces_.find(pid); found != spaces_.end()) {
    for (const InstalledPatch& installed : found->second->patches().all()) {
      if (installed.is_in_stubs(pc) || installed.code.contains(pc)) {
        return installed.translate(snapshot);
      }
    }
  }
  for (const Retired& retired : retired_) {
    const InstalledPatch& installed = retired.installed;
    if (retired.pid != pid || !(installed.is_in_stubs(pc) || installed.code.contains(pc))) continue;
    if (!spaces_.contains(pid) || now() - retired.since <= kLatestSample) {
      return installed.translate(snapshot);
    }
  }
  return false;
}

}  // namespace sprof
