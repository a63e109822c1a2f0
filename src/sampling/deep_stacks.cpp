#include "sampling/deep_stacks.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>

#include "base/error.hpp"
#include "sampling/perf_ring.hpp"

namespace sprof {
namespace {

constexpr unsigned kShallowSamplesToHandBack = 2000;
constexpr unsigned kSamplesBeforeCheckingMask = 16;
constexpr uint64_t kLargestLikelyStack = 64 << 20;

// A walk that follows a wild frame pointer also runs off the copy. Once stops have proved of no use
// to a thread, it takes one such walk in 20 samples, for a while, to try them again.
constexpr unsigned kSuspicionPerCutStack = 20;
constexpr unsigned kSuspicionToTryAgain = 200;

// The ring's event counts the time in the kernel. On the same period it could keep firing during
// the stop that this event's signal has just caused, and so count each period twice.
nanoseconds signal_period(nanoseconds ring_period) {
  return ring_period * 1031 / 1000;
}

// A forked writer may hold a copy of the descriptor, so closing it is not enough.
void close_event(FileDescriptor& event) {
  if (event && ioctl(event.get(), PERF_EVENT_IOC_DISABLE, 0) != 0) fcntl(event.get(), F_SETFL, 0);
  event.close();
}

}  // namespace

DeepStacks::DeepStacks(const ClockContext& context)
    : context_(context), sampler_(context, [this](const Thread& thread) {
        const auto deep = threads_.find(thread.tid);
        return deep != threads_.end() && deep->second.until == Instant::max() &&
               !deep->second.event;
      }) {
  sampler_.after_sample = [this](Thread& thread, const SampleOutcome& outcome, RuntimeAddress sp) {
    const auto found = threads_.find(thread.tid);
    if (found == threads_.end()) return;
    Deep& deep = found->second;
    deep.samples_since_stop = 0;
    const uint64_t depth = outcome.stack_top - sp;
    const bool is_deep = depth >= window_ / 2 && (outcome.is_whole || depth < kLargestLikelyStack);
    deep.was_of_use |= is_deep;
    deep.shallow_samples = is_deep || deep.runs_python ? 0 : deep.shallow_samples + 1;
    if (deep.shallow_samples == kShallowSamplesToHandBack) hand_back(thread.tid, deep);
  };
}

void DeepStacks::start_observing() {
  context_.tracer.add_observer(*this, ObserverRank::ClockSignals);
  sampler_.start_observing();
}

void DeepStacks::on_cut_stack(const RawSample& sample) {
  const auto known = threads_.find(sample.task.tid);
  const bool was_false_alarm = known != threads_.end() && !known->second.was_of_use &&
                               known->second.shallow_samples >= kShallowSamplesToHandBack;
  if (was_false_alarm && sample.snapshot.stack.size() < window_ / 2) {
    known->second.suspicion += kSuspicionPerCutStack;
    if (known->second.suspicion < kSuspicionToTryAgain) return;
  }
  take_over(sample.task);
}

void DeepStacks::on_python_thread(TaskId task) {
  take_over(task, true);
  const auto found = threads_.find(task.tid);
  if (found == threads_.end() || std::exchange(found->second.runs_python, true)) return;
  context_.notes.add(
      "threads that run Python were sampled in ptrace stops, since Python frames can be read only "
      "in one; their first milliseconds, and the samples of -e, have native frames alone");
}

void DeepStacks::take_over(TaskId task, bool runs_python) {
  const auto known = threads_.find(task.tid);
  if ((known != threads_.end() && known->second.until == Instant::max()) ||
      refused_.contains(task.tid) || context_.tracer.is_detaching()) {
    return;
  }
  if (const auto traced = context_.tracer.trace_thread(task.pid, task.tid); !traced) {
    refused_.insert(task.tid);
    if (traced.failure().is_process_ended()) return;
    const std::string loss =
        runs_python ? "running threads have no Python frames, since they"
                    : fmt::format("stacks deeper than {} KiB are cut, since the thread",
                                  (window_ + 512) / 1024);
    context_.notes.add(fmt::format("{} cannot be traced: {}", loss, traced.reason()));
    return;
  }
  Deep& deep = threads_[task.tid] = {.since = now()};
  sampler_.forget_time_so_far(task.tid);
  // With a signal, time in the kernel would be left to the ring, and so lack Python frames.
  if (!runs_python) arrange_signal(task.tid, deep);
  if (!deep.event) context_.activity.set_sampling_period(context_.period);
}

// Unlike an interrupt, this event's signal arises only in user code, so it meets no system call.
// Both candidates are ignored by default, and so are harmless if we die.
void DeepStacks::arrange_signal(pid_t tid, Deep& deep) {
  const auto status = read_status(tid);
  for (const int signal : {SIGURG, SIGWINCH}) {
    if (!status || ((status->blocked_signals | status->caught_signals) & signal_bit(signal)) != 0) {
      continue;
    }
    perf_event_attr attributes = software_event(PERF_COUNT_SW_TASK_CLOCK);
    attributes.sample_period = static_cast<uint64_t>(signal_period(context_.period).count());
    FileDescriptor event = open_event(attributes, tid, -1);
    const f_owner_ex owner{F_OWNER_TID, tid};
    if (event && fcntl(event.get(), F_SETOWN_EX, &owner) == 0 &&
        fcntl(event.get(), F_SETSIG, signal) == 0 && fcntl(event.get(), F_SETFL, O_ASYNC) == 0 &&
        ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0) == 0) {
      deep.signal = signal;
      deep.signal_descriptor = event.get();
      deep.event = std::move(event);
    } else if (errno != ESRCH) {
      context_.notes.add(
          fmt::format("threads with deep stacks are interrupted as on the ptrace clock, since "
                      "they cannot have a perf event of their own: {}",
                      errno_text(errno)));
    }
    return;
  }
}

bool DeepStacks::replaces(const RawSample& sample) {
  const auto found = threads_.find(sample.task.tid);
  if (found == threads_.end()) return false;
  Deep& deep = found->second;
  if (deep.suspicion > 0) --deep.suspicion;
  if (sample.time < deep.since || sample.time > deep.until) return false;
  if (deep.signal == 0) return true;
  if (sample.snapshot.in_kernel) return false;
  if (deep.event && ++deep.samples_since_stop % kSamplesBeforeCheckingMask == 0 &&
      (status_of(sample.task.tid).blocked_signals & signal_bit(deep.signal)) != 0) {
    close_event(deep.event);
    deep.signal = 0;
    context_.activity.set_sampling_period(context_.period);
  }
  return true;
}

SignalFate DeepStacks::on_signal(Thread& thread, const siginfo_t& info) {
  const auto found = threads_.find(thread.tid);
  if (found == threads_.end() || (info.si_signo != SIGURG && info.si_signo != SIGWINCH) ||
      info.si_code != POLL_IN || info.si_fd != found->second.signal_descriptor) {
    return SignalFate::Deliver;
  }
  if (found->second.event) sampler_.sample_in_this_stop(thread, signal_period(context_.period));
  return SignalFate::Suppress;
}

void DeepStacks::hand_back(pid_t tid, Deep& deep) {
  close_event(deep.event);
  deep.until = std::min(deep.until, now());
  if (Thread* thread = context_.tracer.find_thread(tid)) Tracer::release_if_alone(*thread);
}

void DeepStacks::pause() {
  for (auto& [tid, deep] : threads_) hand_back(tid, deep);
  sampler_.pause();
}

void DeepStacks::on_thread_end(Thread& thread) {
  const auto found = threads_.find(thread.tid);
  if (found != threads_.end()) hand_back(thread.tid, found->second);
}

void DeepStacks::forget(pid_t tid) {
  refused_.erase(tid);
  if (auto deep = threads_.extract(tid)) close_event(deep.mapped().event);
}

}  // namespace sprof
