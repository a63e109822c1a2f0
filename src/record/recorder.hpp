#pragma once

#include <memory>
#include <set>

#include "record/program_traits.hpp"
#include "record/sample_collector.hpp"
#include "sampling/clock_choice.hpp"
#include "sampling/sleep_sampler.hpp"
#include "tracer/launch.hpp"
#include "tracer/other_tracers.hpp"

namespace sprof {

// One recording: chooses a clock, takes on the targets, and gives a profile of them on request.
// While the tracer's thread lives, only it may use this; a forked writer calls name().
class Recorder {
 public:
  Recorder(EventLoop& loop, RecordOptions options);

  // These throw an Error, having changed nothing that detach() does not undo.
  void prepare(const Launch& launch, const std::vector<std::string>& words);
  void attach(const std::vector<pid_t>& pids);

  void resume();
  void pause();
  void clear();
  void detach();

  bool is_paused() const { return !resumed_at_; }
  bool records(pid_t pid) const { return roots_.contains(pid) || collector_.records(pid); }
  bool targets_have_ended() const { return live_roots_.empty() && !awaits_descendants_; }
  bool is_launch() const { return launched_ != 0; }
  bool command_is_running();
  bool abandon_launch();  // Kills the command if it has not yet run an instruction.
  std::optional<int> launch_status() const { return launch_status_; }
  uint64_t sample_count() const { return store_.sample_count(); }
  nanoseconds recorded_time() const;
  Notes& notes() { return notes_; }

  // Quick, and without names: those can be added in another process.
  Profile snapshot();
  // The same and a clear, with nothing lost between them. `before_clear` may flush instruments.
  Profile take_interval(const std::function<void()>& before_clear);
  void name(Profile& profile, NameDetail detail) const;
  void flush_instruments(bool is_checkpoint);

 private:
  bool holds_launch();  // The command has not run its first instruction.
  void add_root(pid_t pid);
  void set_up_sampling(const std::function<void(PerfClock&)>& open_events);
  void add_instruments();
  bool traces_everything() const {
    return clock_->traits().traces_every_thread || !instruments_.empty();
  }
  [[noreturn]] void refuse_tracing(const std::string& target, const Failure& failure) const;
  void on_exit(pid_t pid, const siginfo_t& exit);
  bool has_live_descendant();
  void check_roots();
  void flush_clocks();
  void start_over();
  void read_names_ahead();

  RecordOptions options_;
  Notes notes_;
  ModuleTable modules_;
  PythonStacks python_{options_, modules_, notes_};
  CpuLedger ledger_;
  SampleStore store_;
  TracingHazards hazards_;
  Activity activity_;
  Tracer tracer_;
  SampleCollector::Instruments instruments_;
  SampleCollector collector_;
  OtherTracers other_tracers_;
  ClockContext context_;
  std::unique_ptr<Clock> clock_;  // Null until prepare() or attach() has chosen one.
  std::unique_ptr<SleepSampler> sleep_sampler_;
  std::optional<Failure> perf_failure_;
  EventLoop::Source root_timer_;
  EventLoop::Source naming_timer_;

  std::set<pid_t> roots_;
  std::set<pid_t> live_roots_;
  bool awaits_descendants_ = options_.waits_for_children;
  pid_t launched_ = 0;
  std::optional<int> launch_status_;
  std::string command_;
  std::optional<Instant> resumed_at_;
  nanoseconds earlier_intervals_{};
  nanoseconds stopped_before_{};  // The last clear.
};

}  // namespace sprof
