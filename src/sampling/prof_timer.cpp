#include "sampling/prof_timer.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "base/error.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

void undo_with_new_tracer(const std::map<pid_t, ProfTimerChange>& changes, Notes& notes) {
  EventLoop loop;
  Activity activity(loop);
  Tracer tracer(loop, activity, notes, false);
  for (const auto& entry : changes) {
    const ProfTimerChange& change = entry.second;
    Result<> reached = tracer.trace_process(change.pid, Role::Named);
    for (Process* process : reached ? tracer.processes() : std::vector<Process*>()) {
      if (process->pid != change.pid) continue;
      tracer.borrow_thread(*process, [&](Thread& thread) {
        RemoteCalls calls(tracer, thread);
        reached = calls.can_call();
        // By now the id may be another program's.
        const auto timer = get_prof_timer(calls, thread);
        if (timer && timer->interval == change.interval) undo_prof_timer(calls, thread, change);
      });
    }
    if (!reached && !reached.failure().is_process_ended()) {
      notes.add(change.pid, kTimerStaysArmed + reached.reason());
    }
  }
  tracer.detach();
}

}  // namespace

bool set_prof_timer(RemoteCalls& calls, microseconds interval) {
  const auto seconds = static_cast<uint64_t>(interval / 1s);
  const auto fraction = static_cast<uint64_t>((interval % 1s).count());
  const auto value = calls.push_words({seconds, fraction, seconds, fraction});
  return value && calls.call("setitimer", {ITIMER_PROF, value->value, 0}) == 0;
}

std::optional<ProfTimer> get_prof_timer(RemoteCalls& calls, const Thread& thread) {
  const unsigned word = word_size(thread.process->abi);
  const auto value = calls.push_words({0, 0, 0, 0});
  if (!value || calls.call("getitimer", {ITIMER_PROF, value->value}) != 0) return std::nullopt;
  const auto field = [&](unsigned index) {
    return thread.memory().read_word(*value + index * word, word).value_or(0);
  };
  return ProfTimer{std::chrono::seconds(field(0)) + microseconds(field(1)),
                   (field(2) | field(3)) != 0};
}

bool set_sigprof_ignored(RemoteCalls& calls, bool is_ignored) {
  const auto action = calls.push_words({is_ignored ? 1U : 0U, 0, 0, 0, 0});
  return action && calls.call("rt_sigaction", {SIGPROF, action->value, 0, sizeof(uint64_t)}) == 0;
}

bool undo_prof_timer(RemoteCalls& calls, const Thread& thread, const ProfTimerChange& change) {
  const auto timer = get_prof_timer(calls, thread);
  const bool is_ours = timer && timer->interval == change.interval;
  if (is_ours) set_prof_timer(calls, 0us);

  // Without /proc, things are taken to be as we left them.
  const uint64_t bit = signal_bit(SIGPROF);
  const TaskStatus status = read_status(thread.tid).value_or(TaskStatus{.ignored_signals = bit});
  const bool is_ignored = (status.ignored_signals & bit) != 0;
  if ((status.caught_signals & bit) == 0 && (is_ours || is_ignored)) {
    set_sigprof_ignored(calls, true);  // Discards a signal of ours that is still pending.
    if (change.we_ignore_signal != 0 || !is_ignored) set_sigprof_ignored(calls, false);
  }
  return is_ours;
}

std::vector<std::string> undo_logged_prof_timers(int log) {
  std::map<pid_t, ProfTimerChange> changes;
  ProfTimerChange change{};
  for (off_t offset = 0; pread(log, &change, sizeof change, offset) == sizeof change;
       offset += off_t{sizeof change}) {
    const TaskStatus status = status_of(live_thread_of(change.pid).value_or(0));
    if ((status.ignored_signals & signal_bit(SIGPROF)) != 0) changes[change.pid] = change;
  }
  Notes notes;
  // The end of the thread is what lets them go.
  std::thread([&] {
    try {
      undo_with_new_tracer(changes, notes);
    } catch (const std::exception& error) {
      notes.add(kTimerStaysArmed + std::string(cause_of(error)));
    }
  }).join();
  return notes.lines();
}

}  // namespace sprof
