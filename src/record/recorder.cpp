#include "record/recorder.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>

#include "record/naming.hpp"
#include "record/real_program.hpp"
#include "sampling/itimer_clock.hpp"
#include "tracer/privileged_exec.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kRootCheckPeriod(25);
constexpr std::chrono::milliseconds kNamingPeriod(400);

std::string command_line_of(pid_t pid) {
  std::string words =
      read_file(proc_path(live_thread_of(pid).value_or(pid), "cmdline")).value_or("");
  words.erase(words.find_last_not_of('\0') + 1);
  std::replace(words.begin(), words.end(), '\0', ' ');
  return words;
}

}  // namespace

Recorder::Recorder(EventLoop& loop, RecordOptions options)
    : options_(std::move(options)),
      modules_(options_.use_debuginfod),
      ledger_(options_.follow_children),
      store_(options_, modules_),
      activity_(loop),
      tracer_(loop, activity_, notes_, options_.follow_children),
      collector_(options_, modules_, store_, ledger_, instruments_),
      traced_tasks_(collector_),
      other_tracers_(tracer_,
                     [this](pid_t tid) { return hazards_.can_call_ptrace(proc_path(tid, "exe")); }),
      context_{loop, activity_, tracer_, collector_, notes_, options_.period()},
      root_timer_(loop, [this] { check_roots(); }),
      naming_timer_(loop, [this] { read_names_ahead(); }),
      start_(std::chrono::system_clock::now()) {
  tracer_.add_observer(other_tracers_);
  tracer_.on_exit = [this](pid_t pid, const siginfo_t& exit) { on_exit(pid, exit); };
  tracer_.reason_to_release = [this](pid_t tid) {
    return hazards_.find(program_of_process(tid), tid);
  };
}

void Recorder::add_root(pid_t pid) {
  roots_.insert(pid);
  live_roots_.insert(pid);
  ledger_.add(pid, true);
  root_timer_.call_in(kRootCheckPeriod);
  naming_timer_.call_in(kNamingPeriod);
}

void Recorder::choose_clock(const std::function<void(PerfClock&)>& open_events) {
  const ClockKind kind = options_.clock;
  if (options_.frequency != 0 && (kind == ClockKind::Auto || kind == ClockKind::Perf)) {
    try {
      auto perf = std::make_unique<PerfClock>(
          context_, PerfSettings{options_.follow_children, options_.unwind != UnwindMethod::None,
                                 options_.wall_time});
      open_events(*perf);
      perf_ = perf.get();
      clock_ = std::move(perf);
      clock_name_ = "perf";
    } catch (const Error& error) {
      if (kind == ClockKind::Perf) {
        throw Error("cannot use the perf clock: {}; or use --clock ptrace", error.what());
      }
      perf_obstacle_ = error.what();
      notes_.add(fmt::format("the ptrace clock took the place of perf: {}", error.what()));
    }
  }
  // The sleep sampler hears first: those that sample let the thread go on, and the collector
  // forgets one that has ended.
  if (options_.wall_time && options_.frequency != 0) {
    sleep_sampler_ = std::make_unique<SleepSampler>(context_, perf_ == nullptr);
  }
  if (perf_ == nullptr) tracer_.add_observer(traced_tasks_);
  if (options_.frequency == 0) return;
  if (perf_ != nullptr) {
    perf_->deep_stacks().start_observing();
    if (options_.wall_time) collector_.report_threads_to(&activity_);
  } else if (kind == ClockKind::Itimer) {
    clock_ = std::make_unique<ItimerClock>(context_, options_.undo_log);
    clock_name_ = "itimer";
  } else {
    auto sampler = std::make_unique<StopSampler>(context_, [](const Thread&) { return true; });
    tracer_.add_observer(*sampler);
    activity_.add_listener(*sampler);
    activity_.set_sampling_period(context_.period);
    clock_ = std::move(sampler);
    clock_name_ = "ptrace";
  }
}

void Recorder::add_instruments() {
  if (options_.instruments)
    instruments_ = options_.instruments({context_.loop, tracer_, notes_, modules_});
  for (const auto& instrument : instruments_) tracer_.add_observer(*instrument);
}

void Recorder::refuse_tracing(const std::string& target, const std::string& reason) const {
  if (reason.empty()) throw Error("cannot trace {}: it has ended", target);
  if (perf_obstacle_ == reason) throw Error("cannot profile {}: {}", target, reason);
  if (perf_obstacle_) {
    throw Error("cannot trace {}: {}. Nor can perf be used: {}", target, reason, *perf_obstacle_);
  }
  const bool perf_would_do =
      instruments_.empty() &&
      !check_perf(launched_ != 0 ? 0 : *roots_.begin(), context_.period).obstacle;
  throw Error("cannot trace {}: {}{}", target, reason,
              perf_would_do ? "; --clock perf needs no tracing" : "");
}

void Recorder::prepare(const Launch& launch, const std::vector<std::string>& words) {
  command_ = fmt::format("{}", fmt::join(words, " "));
  add_root(launched_ = launch.pid());
  choose_clock([&](PerfClock& perf) { perf.add_launched(launched_, !options_.starts_paused); });
  add_instruments();

  const std::string& path = launch.program();
  if (traces_everything()) {
    const std::string real_program = program_of_command(path, words);
    if (const auto program = open_program(real_program)) {
      if (options_.clock == ClockKind::Itimer && profiles_itself(*program)) {
        throw Error(
            "cannot use the itimer clock on {}: it was built with -pg, and uses ITIMER_PROF "
            "itself; "
            "use --clock perf or --clock ptrace",
            path);
      }
      for (const auto& instrument : instruments_) instrument->check(*program, nullptr);
    }
    if (tracing_withholds_privilege(path, launched_)) {
      throw Error(
          "cannot trace {}: it is set-uid or has capabilities, which tracing would withhold; run "
          "sprof as root",
          path);
    }
    auto refusal = hazards_.find(real_program, launched_);
    if (!refusal) refusal = tracer_.seize_process(launched_, Tracer::Role::Launched);
    if (refusal) refuse_tracing(path, *refusal);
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
  const auto leave_out = [&](pid_t pid, std::string_view reason) {
    if (!reason.empty()) notes_.add(pid, fmt::format("this child was left out: {}", reason));
  };
  choose_clock([&](PerfClock& perf) {
    std::vector<pid_t> accessible = pids;
    for (const pid_t pid : descendants) {
      const Obstacle obstacle = perf_access_obstacle(pid);
      obstacle ? leave_out(pid, *obstacle) : accessible.push_back(pid);
    }
    perf.add_running(accessible);
  });
  add_instruments();

  // Everything that can be refused beforehand is, before any target is touched.
  for (const pid_t pid : pids) {
    if (clock_name_ == "itimer") ItimerClock::check(pid);
    const pid_t tid = live_thread_of(pid).value_or(pid);
    const CodeMap code = modules_.read_code_map(pid, tid);
    const auto program = program_among(code);
    for (const auto& instrument : instruments_) {
      if (program) instrument->check(*program, &code);
    }
  }
  if (traces_everything()) {
    for (const pid_t pid : pids) {
      if (const auto refusal = tracer_.seize_process(pid, Tracer::Role::Named)) {
        refuse_tracing(fmt::format("process {}", pid), *refusal);
      }
    }
    for (const pid_t pid : descendants) {
      leave_out(pid, tracer_.seize_process(pid, Tracer::Role::Descendant).value_or(""));
    }
  }
  if (!options_.starts_paused) resume();
}

bool Recorder::abandon_launch() {
  const Thread* thread = tracer_.find_thread(launched_);
  return thread != nullptr && thread->process->is_being_launched && kill(launched_, SIGKILL) == 0;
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
    const std::string orphans = read_file(task_path(getpid(), "children")).value_or("");
    return collector_.has_live_process() || !tracer_.processes().empty() || !orphans.empty();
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
  if (earlier_intervals_.count() == 0) start_ = std::chrono::system_clock::now();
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
  ledger_.clear();
  if (sleep_sampler_) sleep_sampler_->forget_waits();
  for (const auto& instrument : instruments_) instrument->clear();
  start_ = std::chrono::system_clock::now();
  earlier_intervals_ = {};
  if (resumed_at_) resumed_at_ = now();
}

void Recorder::detach() {
  try {
    pause();
  } catch (const std::exception& error) {
    report_failure(error.what());  // Letting go matters more.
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
  if (perf_ != nullptr) perf_->close();
}

nanoseconds Recorder::recorded_time() const {
  return earlier_intervals_ + (resumed_at_ ? now() - *resumed_at_ : nanoseconds(0));
}

Profile Recorder::snapshot() {
  flush_clocks();
  ProfileBuilder builder =
      store_.reconciled(ledger_.used(), perf_ == nullptr || perf_->sees_system_time());
  Recording& recording = builder.profile().recording;
  recording.command = command_;
  recording.clock = clock_name_;
  recording.unwinder = options_.unwind_name;
  recording.frequency = options_.frequency;
  recording.is_wall_time = options_.wall_time;
  recording.start = start_;
  recording.duration = recorded_time();
  recording.labels = options_.labels;
  for (const auto& instrument : instruments_) {
    instrument->contribute(builder, tracer_.is_detaching());
  }
  if (const auto failure = reported_failure()) {
    notes_.add_loss(0, "the recording ended early: " + *failure);
  }
  const std::vector<std::string> notes = notes_.lines();
  recording.notes.insert(recording.notes.begin(), notes.begin(), notes.end());
  return std::move(builder.profile());
}

void Recorder::name(Profile& profile, NameDetail detail) const {
  name_profile(profile, modules_, detail);
}

void Recorder::flush_instruments(bool is_checkpoint) {
  for (const auto& instrument : instruments_) instrument->flush(is_checkpoint);
}

}  // namespace sprof
