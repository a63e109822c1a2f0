#pragma once

#include <memory>
#include <unordered_map>

#include "probes/runtime/probed_space.hpp"

namespace sprof {

// Installs the probes that were asked for in every traced process, and gathers what they count.
// It starts paused.
class ProbeEngine : public TraceObserver {
 public:
  ProbeEngine(EventLoop& loop, Tracer& tracer, Notes& notes, CodeReader read_code,
              ProbeSettings settings);

  void set_point_source(PointSource& source) { catalog_.point_source = &source; }
  void count_blocks_where(std::function<bool(Binary&)> is_wanted) {
    catalog_.wants_blocks_of = std::move(is_wanted);
  }
  void set_call_observer(CallObserver& observer) { context_.call_observer = &observer; }
  void set_allocator_observer(AllocatorObserver& observer) { catalog_.allocators = &observer; }

  // A trap that an observer has caused by itself has the same side effects as ours.
  void note_other_trap(Thread& thread);
  void tell_hardware_breakpoints_by(std::function<bool(pid_t tid)> has_one) {
    sigtrap_.has_hardware_breakpoint = std::move(has_one);
  }

  // Comes before a process's probes are removed and their memory is unmapped. After a hazard the
  // process stays traced, so observers get no before_release() for it.
  std::function<void(Process&)> before_removal = [](Process&) {};

  void set_recording(bool is_recording);
  void clear();

  // While results stand still, what is read is exactly what a clear takes away.
  void hold_results(bool is_held);

  ProbeCatalog& results();  // Up to date at any time, also after a crash or a detach.

  const ProbeCatalog& catalog() const { return catalog_; }
  bool translate(pid_t pid, Snapshot& snapshot) const;

  void on_attach(Process& process) override;
  void on_fork(Thread& child, Process& parent) override;
  void on_exec(Thread& thread, pid_t former_tid) override;
  void on_thread_start(Thread& thread) override;
  void on_thread_end(Thread& thread) override;
  void on_process_end(Process& process) override;
  SignalFate on_signal(Thread& thread, const siginfo_t& info) override;
  void before_release(Process& process) override;

 private:
  struct Retired {
    pid_t pid;
    InstalledPatch installed;
    Instant since;
  };

  std::shared_ptr<ProbedSpace> space_of(const Process& process) const;
  ptrdiff_t count_processes_in(const ProbedSpace& space) const;
  void start(Process& process, pid_t tid, bool must_succeed);
  void retire(pid_t pid, const InstalledPatch& installed);
  void leave(pid_t pid);
  void collect_all();
  void review(ProbedSpace& space, Thread* trapped);
  void withdraw_where_needed();
  void inspect_all();
  void note_single_threads();
  void replay_all();

  ProbeCatalog catalog_;
  SigtrapState sigtrap_;
  ProbeContext context_;
  EventLoop::Source replay_timer_;
  EventLoop::Source inspection_timer_;
  bool results_are_held_ = false;
  std::unordered_map<pid_t, std::shared_ptr<ProbedSpace>> spaces_;  // A vfork makes two share one.
  std::deque<Retired> retired_;
};

}  // namespace sprof
