#include "sampling/prof_timer.hpp"

#include <sys/time.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "base/bytes.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;
using std::chrono::microseconds;

std::optional<RuntimeAddress> push_words(RemoteCalls& calls, Abi abi,
                                         std::initializer_list<uint64_t> words) {
  ByteWriter writer;
  for (const uint64_t word : words) writer.write_word(word, word_size(abi));
  const std::string bytes = writer.take();
  return calls.push({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()});
}

void undo_with_new_tracer(const std::map<pid_t, ProfTimerChange>& changes, Notes& notes) {
  EventLoop loop;
  Activity activity(loop);
  Tracer tracer(loop, activity, notes, false);
  tracer.on_exit = [](pid_t, const siginfo_t&) {};
  tracer.reason_to_release = [](pid_t) { return std::nullopt; };
  for (const auto& entry : changes) {
    const ProfTimerChange& change = entry.second;
    Obstacle obstacle = tracer.seize_process(change.pid, Tracer::Role::Named);
    for (Process* process : obstacle ? std::vector<Process*>() : tracer.processes()) {
      if (process->pid != change.pid) continue;
      tracer.borrow_thread(*process, [&](Thread& thread) {
        RemoteCalls calls(tracer, thread);
        obstacle = calls.obstacle();
        // By now the id may be another program's.
        const auto timer = get_prof_timer(calls, thread);
        if (timer && timer->interval == change.interval) undo_prof_timer(calls, thread, change);
      });
    }
    if (obstacle && !obstacle->empty()) notes.add(change.pid, kTimerStaysArmed + *obstacle);
  }
  tracer.detach();
}

}  // namespace

bool set_prof_timer(RemoteCalls& calls, Abi abi, microseconds interval) {
  const auto seconds = static_cast<uint64_t>(interval / 1s);
  const auto fraction = static_cast<uint64_t>((interval % 1s).count());
  const auto value = push_words(calls, abi, {seconds, fraction, seconds, fraction});
  return value && calls.call("setitimer", {ITIMER_PROF, value->value, 0}) == 0;
}

std::optional<ProfTimer> get_prof_timer(RemoteCalls& calls, const Thread& thread) {
  const unsigned word = word_size(thread.process->abi);
  const auto value = push_words(calls, thread.process->abi, {0, 0, 0, 0});
  if (!value || calls.call("getitimer", {ITIMER_PROF, value->value}) != 0) return std::nullopt;
  const auto field = [&](unsigned index) {
    return thread.memory().read_word(*value + index * word, word).value_or(0);
  };
  return ProfTimer{std::chrono::seconds(field(0)) + microseconds(field(1)),
                   (field(2) | field(3)) != 0};
}

bool set_sigprof_ignored(RemoteCalls& calls, Abi abi, bool is_ignored) {
  const auto action = push_words(calls, abi, {is_ignored ? 1U : 0U, 0, 0, 0, 0});
  return action && calls.call("rt_sigaction", {SIGPROF, action->value, 0, sizeof(uint64_t)}) == 0;
}

bool undo_prof_timer(RemoteCalls& calls, const Thread& thread, const ProfTimerChange& change) {
  const Abi abi = thread.process->abi;
  const auto timer = get_prof_timer(calls, thread);
  const bool is_ours = timer && timer->interval == change.interval;
  if (is_ours) set_prof_timer(calls, abi, 0us);

  // Without /proc, things are taken to be as we left them.
  const uint64_t bit = signal_bit(SIGPROF);
  const TaskStatus status = read_status(thread.tid).value_or(TaskStatus{.ignored_signals = bit});
  const bool is_ignored = (status.ignored_signals & bit) != 0;
  if ((status.caught_signals & bit) == 0 && (is_ours || is_ignored)) {
    set_sigprof_ignored(calls, abi, true);  // Discards a signal of ours that is still pending.
    if (change.we_ignore_signal != 0 || !is_ignored) set_sigprof_ignored(calls, abi, false);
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
      notes.add(kTimerStaysArmed + std::string(error.what()));
    }
  }).join();
  return notes.lines();
}

}  // namespace sprof
