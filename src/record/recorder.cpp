#include "record/recorder.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "profile/units.hpp"
#include "record/mpi_ranks.hpp"
#include "record/naming.hpp"
#include "record/real_program.hpp"
#include "tracer/privileged_exec.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kRootCheckPeriod(25);
constexpr std::chrono::milliseconds kNamingPeriod(400);

std::string command_line_of(pid_t pid) {
  std::string words = read_file(proc_path(live_thread_or_leader(pid), "cmdline")).value_or("");
  words.erase(words.find_last_not_of('\0') + 1);
  std::replace(words.begin(), words.end(), '\0', ' ');
  return words;
}

SampleClock method_of(const ClockTraits& clock) {
  if (!clock.kind) return SampleClock::None;
  switch (*clock.kind) {
    case ClockKind::Ptrace: return SampleClock::Ptrace;
    case ClockKind::Itimer: return SampleClock::Itimer;
    default: return SampleClock::Perf;
  }
}

}  // namespace

Recorder::Recorder(EventLoop& loop, RecordOptions options)
    : options_(std::move(options)),
      modules_(options_.use_debuginfod),
      ledger_(options_.follow_children),
      store_(options_, modules_),
      activity_(loop),
      tracer_(loop, activity_, notes_, options_.follow_children),
      collector_(options_, modules_, store_, ledger_, python_, instruments_),
      other_tracers_(tracer_,
                     [this](pid_t tid) { return hazards_.can_call_ptrace(proc_path(tid, "exe")); }),
      context_{loop, activity_, tracer_, collector_, notes_, options_.period()},
      root_timer_(loop, [this] { check_roots(); }),
      naming_timer_(loop, [this] { read_names_ahead(); }) {
  modules_.watch_generated_code(loop);
  tracer_.add_observer(other_tracers_, ObserverRank::OtherTracers);
  tracer_.on_exit = [this](pid_t pid, const siginfo_t& exit) { on_exit(pid, exit); };
  tracer_.check_programs_with(
      [this](pid_t tid) { return hazards_.check(program_of_process(tid), tid); });
}

void Recorder::add_root(pid_t pid) {
  roots_.insert(pid);
  live_roots_.insert(pid);
  ledger_.add(pid, true);
  root_timer_.call_in(kRootCheckPeriod);
  naming_timer_.call_in(kNamingPeriod);
}

void Recorder::set_up_sampling(const std::function<void(PerfClock&)>& open_events) {
  const ClockRequest request{.kind = options_.clock,
                             // A slow call may have spent all its time in the kernel.
                             .needs_system_time = options_.wall_time && options_.times_calls,
                             // Waits are timed by the same ticks.
                             .may_lower_rate = !options_.has_fixed_frequency && !options_.wall_time,
                             .perf = {.follow_children = options_.follow_children,
                                      .wants_stacks = options_.unwind != UnwindMethod::None,
                                      .follows_threads_closely = options_.wall_time,
                                      .samples_time = options_.frequency != 0,
                                      .events = options_.events},
                             .undo_log = options_.undo_log};
  ChosenClock chosen = choose_clock(context_, request, open_events);
  clock_ = std::move(chosen.clock);
  perf_failure_ = std::move(chosen.perf_failure);
  if (!options_.wall_time || !request.perf.samples_time) return;
  const bool threads_are_traced = clock_->traits().traces_every_thread;
  sleep_sampler_ = std::make_unique<SleepSampler>(context_, threads_are_traced);
  if (!threads_are_traced) collector_.report_threads_to(&activity_);
}

void Recorder::add_instruments() {
  if (options_.instruments) {
    instruments_ =
        options_.instruments({context_.loop, tracer_, notes_, modules_, python_, store_.builder(),
                              [this](TaskId task) { return collector_.thread_id(task); }});
  }
  for (const auto& instrument : instruments_) {
    tracer_.add_observer(*instrument, ObserverRank::Instruments);
  }
  // Without samples of time, the first measure is the one shown.
  collector_.add_event_measures(options_.events);
}

void Recorder::refuse_tracing(const std::string& target, const Failure& failure) const {
  if (failure.is_process_ended()) throw Error("cannot trace {}: it has ended", target);
  const std::string& reason = failure.reason();
  if (perf_failure_ && perf_failure_->reason() == reason)
    throw Error("cannot profile {}: {}", target, reason);
  if (perf_failure_) {
    throw Error("cannot trace {}: {}. Nor can perf be used: {}", target, reason,
                perf_failure_->reason());
  }
  const bool perf_would_do =
      instruments_.empty() && check_perf(launched_ != 0 ? 0 : *roots_.begin(), context_.period);
  throw Error("cannot trace {}: {}{}", target, reason,
              perf_would_do ? "; --clock perf needs no tracing" : "");
}

void Recorder::prepare(const Launch& launch, const std::vector<std::string>& words) {
  command_ = fmt::format("{}", fmt::join(words, " "));
  add_root(launched_ = launch.pid());
  const std::string real_program = program_of_command(launch.program(), words);
  const auto may_trace = [&](pid_t pid) {
    return !tracing_withholds_privilege(launch.program(), pid) && hazards_.check(real_program, pid);
  };
  if (python_.wants_stops_for_command(real_program, launched_, may_trace)) {
    options_.clock = ClockKind::Ptrace;
  }
  set_up_sampling([&](PerfClock& perf) { perf.add_launched(launched_, !options_.starts_paused); });
  add_instruments();

  const std::string& path = launch.program();
  if (traces_everything()) {
    if (const auto program = open_program(real_program)) {
      clock_->check_program(path, profiles_itself(*program));
      for (const auto& instrument : instruments_) instrument->check(*program, nullptr);
    }
    if (tracing_withholds_privilege(path, launched_)) {
      throw Error(
          "cannot trace {}: it is set-uid or has capabilities, which tracing would withhold; run "
          "sprof as root",
          path);
    }
    Result<> traced = hazards_.check(real_program, launched_);
    if (traced) traced = tracer_.trace_process(launched_, Role::Launched);
    if (!traced) refuse_tracing(path, traced.failure());
  } else if (exec_grants_privilege(path, launched_)) {
    notes_.add(
        fmt::format("{} is set-uid or has capabilities, so the kernel lets perf sample none of it; "
                    "as root, use --clock ptrace",
                    path));
  }
  if (!options_.starts_paused) resume();
}

void Recorder::attach(const std::vector<pid_t>& pids) {
  for (const pid_t pid : pids) {
    command_ += (command_.empty() ? "" : ", ") + command_line_of(pid);
    add_root(pid);
  }
  const std::vector<pid_t> descendants =
      options_.follow_children ? descendants_of(pids) : std::vector<pid_t>();
  const auto leave_out = [&](pid_t pid, const Failure& failure) {
    if (failure.is_process_ended()) return;
    notes_.add(pid, fmt::format("this child was left out: {}", failure.reason()));
  };
  const auto may_trace = [&](pid_t pid) { return !!hazards_.check(program_of_process(pid), pid); };
  if (python_.wants_stops_for(pids, may_trace)) options_.clock = ClockKind::Ptrace;
  set_up_sampling([&](PerfClock& perf) {
    std::vector<pid_t> accessible = pids;
    for (const pid_t pid : descendants) {
      const Result<> allowed = check_perf_access(pid);
      allowed ? accessible.push_back(pid) : leave_out(pid, allowed.failure());
    }
    perf.add_running(accessible);
  });
  add_instruments();

  // Everything that can be refused beforehand is, before any target is touched.
  for (const pid_t pid : pids) {
    clock_->check_process(pid);
    const pid_t tid = live_thread_or_leader(pid);
    const CodeMap code = modules_.read_code_map(pid, tid);
    const auto program = program_among(code);
    for (const auto& instrument : instruments_) {
      if (program) instrument->check(*program, &code);
    }
  }
  if (traces_everything()) {
    for (const pid_t pid : pids) {
      if (const auto traced = tracer_.trace_process(pid, Role::Named); !traced) {
        refuse_tracing(fmt::format("process {}", pid), traced.failure());
      }
    }
    for (const pid_t pid : descendants) {
      if (const auto traced = tracer_.trace_process(pid, Role::Descendant); !traced) {
        leave_out(pid, traced.failure());
      }
    }
  }
  if (!options_.starts_paused) resume();
}

bool Recorder::holds_launch() {
  const Thread* thread = tracer_.find_thread(launched_);
  return thread != nullptr && thread->process->is_launching();
}

bool Recorder::command_is_running() {
  return live_roots_.contains(launched_) && !holds_launch();
}

bool Recorder::abandon_launch() {
  return holds_launch() && kill(launched_, SIGKILL) == 0;
}

void Recorder::on_exit(pid_t pid, const siginfo_t& exit) {
  if (live_roots_.erase(pid) == 0) return;
  if (const auto usage = final_usage(pid)) ledger_.settle_root(pid, *usage);
  if (pid == launched_) launch_status_ = wait_status_of(exit);
  root_timer_.call_in({});
}

// One may fork and end while we look, so it takes a second look that finds nothing new.
bool Recorder::has_live_descendant() {
  const auto finds_one = [this] {
    if (clock_) clock_->flush();
    // Orphans come to us, and to the thread that started the command.
    return collector_.has_live_process() || !tracer_.processes().empty() ||
           !list_children_of_thread(getpid()).empty();
  };
  for (int looks = 0; looks < 2; ++looks) {
    if (finds_one()) return true;
  }
  return false;
}

// Only a parent or a tracer is told of an exit.
void Recorder::check_roots() {
  ledger_.read_roots();
  std::erase_if(live_roots_, [&](pid_t pid) {
    return pid != launched_ && !live_thread_of(pid) && !Thread{pid}.is_ours();
  });
  if (live_roots_.empty() && awaits_descendants_) awaits_descendants_ = has_live_descendant();
  root_timer_.call_in(live_roots_.contains(launched_) ? 20 * kRootCheckPeriod : kRootCheckPeriod);
}

// Or the writer of every checkpoint would read the same symbol tables again.
void Recorder::read_names_ahead() {
  for (const RecordedModule& module : modules_.modules()) {
    if (module.binary) module.binary->read_functions_ahead();
  }
  naming_timer_.call_in(kNamingPeriod);
}

void Recorder::resume() {
  if (resumed_at_) return;
  if (earlier_intervals_.count() == 0) store_.start_now();
  resumed_at_ = now();
  if (clock_) clock_->resume();
  ledger_.resume();  // Only now does it know of the children that were born during the pause.
  if (sleep_sampler_) sleep_sampler_->resume();
  for (const auto& instrument : instruments_) instrument->resume();
}

void Recorder::pause() {
  if (!resumed_at_) return;
  earlier_intervals_ = recorded_time();
  resumed_at_.reset();
  for (const auto& instrument : instruments_) instrument->pause();
  if (clock_) clock_->pause();
  if (sleep_sampler_) sleep_sampler_->pause();
  ledger_.pause();
}

void Recorder::flush_clocks() {
  if (clock_) clock_->flush();
  if (sleep_sampler_) sleep_sampler_->flush();
}

void Recorder::clear() {
  flush_clocks();
  start_over();
}

Profile Recorder::take_interval(const std::function<void()>& before_clear) {
  for (const auto& instrument : instruments_) instrument->hold_results(true);
  const std::shared_ptr<void> release(nullptr, [this](void*) {
    for (const auto& instrument : instruments_) instrument->hold_results(false);
  });
  before_clear();
  Profile profile = snapshot();
  start_over();
  return profile;
}

void Recorder::start_over() {
  collector_.clear();
  if (clock_) clock_->clear();
  stopped_before_ = activity_.stopped_time();
  ledger_.clear();
  if (sleep_sampler_) sleep_sampler_->forget_waits();
  for (const auto& instrument : instruments_) instrument->clear();
  store_.start_now();
  earlier_intervals_ = {};
  if (resumed_at_) resumed_at_ = now();
}

void Recorder::detach() {
  try {
    pause();
  } catch (const std::exception& error) {
    report_failure(cause_of(error));  // Letting go matters more.
  }
  const bool leaves_children =
      live_roots_.empty() && !options_.waits_for_children && collector_.has_live_process();
  tracer_.detach();
  if (leaves_children) {
    notes_.add(fmt::format(
        "child processes outlived the {}, and were recorded only until it ended; --wait-children "
        "records them to their end",
        is_launch() ? "command" : "target"));
  }
  if (clock_) clock_->close();
}

nanoseconds Recorder::recorded_time() const {
  return earlier_intervals_ + (resumed_at_ ? now() - *resumed_at_ : nanoseconds(0));
}

Profile Recorder::snapshot() {
  flush_clocks();
  for (const auto& instrument : instruments_) instrument->before_snapshot();
  const ClockTraits clock = clock_ ? clock_->traits() : ClockTraits{};
  ProfileBuilder builder = store_.reconciled(ledger_.used(), clock.sees_system_time);
  builder.set_clock(method_of(clock));
  Recording& recording = builder.profile().recording;
  recording.command = command_;
  recording.frequency = options_.frequency;
  if (const auto lowered = clock_ ? clock_->lowered_rate() : std::nullopt) {
    recording.asked_frequency = std::exchange(recording.frequency, lowered->mean);
    recording.notes.push_back(
        fmt::format("so many threads were busy that the rate was lowered to {} Hz for {} of their "
                    "time, to slow them less; -F {} keeps it up",
                    lowered->lowest, format_percent(lowered->share), options_.frequency));
  }
  recording.duration = recorded_time();
  recording.labels = options_.labels;
  recording.stopped = activity_.stopped_time() - stopped_before_;
  if (clock_) collector_.add_event_gaps(clock_->event_gaps(), builder.profile());
  for (const auto& instrument : instruments_) {
    instrument->contribute(builder, tracer_.is_detaching());
  }
  settle_rank_labels(builder.profile());
  if (const auto failure = reported_failure()) {
    notes_.add_loss(0, "the recording ended early: " + *failure);
  }
  const std::vector<std::string> notes = notes_.lines();
  recording.notes.insert(recording.notes.begin(), notes.begin(), notes.end());
  return std::move(builder.profile());
}

void Recorder::name(Profile& profile, NameDetail detail) const {
  python_.name_locations(profile);
  name_profile(profile, modules_, detail);
}

void Recorder::flush_instruments(bool is_checkpoint) {
  for (const auto& instrument : instruments_) instrument->flush(is_checkpoint);
}

}  // namespace sprof
