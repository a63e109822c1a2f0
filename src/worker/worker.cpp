#include "worker/worker.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <thread>

#include "base/error.hpp"
#include "base/progress.hpp"
#include "base/shortage.hpp"
#include "base/signals.hpp"
#include "base/tell_user.hpp"
#include "formats/pprof/pprof.hpp"
#include "os/scheduling.hpp"
#include "os/terminal.hpp"
#include "report/text/summary.hpp"
#include "symbols/functions_ahead.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds kFirstCheckpoint = 1s;
constexpr nanoseconds kCheckpointPeriod = 3s;
constexpr nanoseconds kFirstProgress = 1s;
constexpr nanoseconds kProgressPeriod = 250ms;
constexpr size_t kLongestBacklog = 8;

FileDescriptor requests_to_end() {
  const sigset_t signals = signal_set({SIGINT, SIGTERM, SIGHUP});
  return FileDescriptor(signalfd(-1, &signals, SFD_CLOEXEC));
}

}  // namespace

Worker::Worker(Plan plan, const Channel& front_end, pid_t first_target)
    : plan_(std::move(plan)), front_end_(front_end), front_end_pid_(getppid()), writer_(loop_) {
  // Signals for the job, SIGKILL above all, must not reach the one process that can clean up.
  // A mere process group would change whether the job counts as orphaned.
  setsid();
  prctl(PR_SET_NAME, "sprof-worker");
  allow_all_descriptors();
  make_room_for_descriptors();
  check_procfs();
  // Binaries are mapped, and one that is truncated meanwhile raises this; src/symbols handles it.
  mask_signals(SIG_UNBLOCK, {SIGBUS});
  if (!plan_.output.empty()) files_.emplace(plan_.output, first_target, plan_.every.has_value());
  if (files_ && !plan_.quiet) {
    // A command that is running shares the terminal, and may have a prompt on it.
    Progress::show_while([this] {
      return recorder_ && !recorder_->command_is_running() && can_show_progress(front_end_pid_);
    });
  }
}

void Worker::record(const std::function<void(Recorder&)>& begin) {
  std::exception_ptr error;
  // The end of this thread is what lets the targets go.
  std::thread([&] {
    try {
      trace(begin);
    } catch (...) {
      error = std::current_exception();
    }
  }).join();
  if (shows_progress_) Progress::replace_line("");
  writer_.finish_all();
  if (error) std::rethrow_exception(error);
}

void Worker::trace(const std::function<void(Recorder&)>& begin) {
  ask_for_prompt_wakeups();
  keep_reserves();
  recorder_ = std::make_unique<Recorder>(loop_, plan_.record);
  // Listening first, so that whoever sees the target run can already control the recording.
  const ControlServer control(
      loop_, {[this](pid_t pid) {
                return files_ &&
                       (pid == getpid() || pid == front_end_pid_ || recorder_->records(pid));
              },
              [this](const std::string& action, const ControlServer::Answer& answer) {
                act(action, answer);
              }});
  if (!control.is_listening()) {
    recorder_->notes().add(
        "'sprof ctl' could not reach this recording: no local socket was to be had");
  }
  try {
    begin(*recorder_);
    has_begun_ = true;
    run_loop();
  } catch (const std::exception& error) {
    // A refusal ends a program that has not begun, and leaves no profile.
    if (recorder_->abandon_launch() || !has_begun_) {
      recorder_->detach();
      throw;
    }
    report_failure(cause_of(error));
  }
  recorder_->detach();
}

void Worker::run_loop() {
  using Source = EventLoop::Source;
  const auto finish = [this] { is_finished_ = true; };
  const FileDescriptor signals = requests_to_end();
  if (!signals) throw Error("cannot watch for signals: {}", errno_text(errno));
  Source ending(loop_, finish, signals.get());
  Source front_end_requests(
      loop_, [this] { serve_front_end(); }, front_end_.descriptor());
  Source starting(loop_, [this] { recorder_->resume(); });
  Source checkpoints(loop_, [&] {
    checkpoint();
    checkpoints.call_in(kCheckpointPeriod);
  });
  Source progress(loop_, [&] {
    show_progress();
    progress.call_in(kProgressPeriod);
  });
  const Instant start = now() + plan_.delay.value_or(0s);
  const Instant end = plan_.duration ? start + *plan_.duration : Instant::max();
  Instant next_dump = start;
  const auto schedule_dump = [&](Source& timer) {
    while (next_dump <= std::max(start, now())) next_dump += *plan_.every;
    if (next_dump < end) timer.call_at(next_dump);
  };
  Source dumps(loop_, [&] {
    // When the disk cannot keep up, intervals grow longer instead of piling up in memory.
    if (writer_.backlog() < kLongestBacklog) dump(true, [](const Result<std::string>&) {});
    schedule_dump(dumps);
  });

  ending.call_at(end);
  if (plan_.delay) starting.call_at(start);
  if (plan_.every) schedule_dump(dumps);
  if (files_) checkpoints.call_in(kFirstCheckpoint);
  if (files_ && !plan_.quiet && !recorder_->is_launch() && isatty(STDERR_FILENO) != 0) {
    progress.call_in(kFirstProgress);
  }
  while (!is_finished_ && !recorder_->targets_have_ended() && !reported_failure()) {
    loop_.run_once();
  }
}

void Worker::serve_front_end() {
  const auto request = front_end_.receive();
  if (!request) {
    is_finished_ = front_end_has_gone_ = true;
    return;
  }
  Profile profile = recorder_->take_interval([] {});
  writer_.add({[this, profile = std::move(profile)]() mutable {
                 recorder_->name(profile, NameDetail::SymbolsOnly);
                 write_all(plan_.live_output, write_pprof(profile));
               },
               [this](const Result<>& outcome) {
                 front_end_.send_reply(outcome ? Result<std::string>("") : outcome.failure());
               }});
}

void Worker::act(const std::string& action, const ControlServer::Answer& answer) {
  if (action == "dump") return dump(plan_.every.has_value(), answer);
  if (action == "pause") {
    recorder_->pause();
  } else if (action == "resume") {
    recorder_->resume();
  } else if (action == "clear") {
    recorder_->clear();
  } else {
    return answer(Failure("this recording cannot {}", action));
  }
  answer("");
}

void Worker::flush_instruments() {
  try {
    recorder_->flush_instruments(false);
  } catch (const std::exception& error) {
    failure_ = Failure(cause_of(error));
  }
}

void Worker::dump(bool then_clear, const ControlServer::Answer& answer) {
  const std::string path = files_->take_numbered_path();
  if (!then_clear) flush_instruments();
  Profile profile = then_clear ? recorder_->take_interval([this] { flush_instruments(); })
                               : recorder_->snapshot();
  writer_.add({[this, profile = std::move(profile), path]() mutable {
                 recorder_->name(profile, NameDetail::LinesAndInlines);
                 try {
                   save_profile(profile, path, {.keep_previous_as_old = true});
                 } catch (const Error& error) {
                   throw rescue_profile(profile, path, error).error;
                 }
               },
               [this, path, answer](const Result<>& outcome) {
                 if (outcome) return answer(path);
                 failure_ = outcome.failure();
                 answer(*failure_);
               }});
}

void Worker::checkpoint() {
  if (writer_.backlog() > 0 || FunctionsAhead::would_delay_fork()) return;
  const auto note_failure = [this](const Result<>& outcome) {
    if (!outcome) recorder_->notes().add("a checkpoint failed: " + outcome.reason());
  };
  try {
    recorder_->flush_instruments(true);
  } catch (const Error& error) {
    note_failure(Failure(error.what()));
  }
  writer_.add({[this, profile = recorder_->snapshot(), path = files_->final_path()]() mutable {
                 profile.recording.is_checkpoint = true;
                 recorder_->name(profile, NameDetail::SymbolsOnly);
                 save_checkpoint(profile, path);
               },
               note_failure});
}

void Worker::show_progress() {
  if (!can_show_progress(front_end_pid_)) return;
  const double seconds = std::chrono::duration<double>(recorder_->recorded_time()).count();
  Progress::replace_line(fmt::format("{} {:.0f} s, {} samples; Ctrl-C ends",
                                     recorder_->is_paused() ? "paused at" : "recording,", seconds,
                                     recorder_->sample_count()));
  shows_progress_ = true;
}

void Worker::save_profile_and_summary() {
  profile_ = recorder_->snapshot();
  recorder_->name(*profile_, NameDetail::LinesAndInlines);
  SavedFiles saved;
  try {
    if (auto note = files_->keep_file_of_target()) {
      profile_->recording.notes.push_back(std::move(*note));
    }
    saved = files_->save_final(*profile_);
  } catch (const Error& error) {
    const Rescue rescue = rescue_profile(*profile_, files_->final_path(), error);
    saved = rescue.saved;
    failure_ = Failure(rescue.error.what());
  }
  if (plan_.quiet) return;
  write_all(STDERR_FILENO,
            recording_summary(*profile_, {saved.gmon, saved.companion, saved.main_executable},
                              text_style_for(STDERR_FILENO)));
}

bool Worker::save() {
  const auto early_end = reported_failure();
  if (files_) {
    flush_instruments();
    try {
      save_profile_and_summary();
    } catch (const std::exception& error) {
      failure_ = Failure(cause_of(error));
    }
  }
  if (early_end) tell_user("the recording ended early: " + *early_end);
  if (failure_) tell_user(failure_->reason());
  return !failure_ && !early_end;
}

void Worker::save_again_if_overwritten() {
  if (!profile_) return;
  const auto note = files_->keep_file_of_target();
  if (!note) return;
  files_->save_final(*profile_);
  if (!plan_.quiet) tell_user(*note);
}

}  // namespace sprof
