#include "sampling/clock_choice.hpp"

#include "sampling/itimer_clock.hpp"
#include "sampling/rate_governor.hpp"
#include "sampling/traced_tasks.hpp"

namespace sprof {
namespace {

// For a recording of probes alone.
class NoClock : public Clock {
 public:
  explicit NoClock(const ClockContext& context) : tasks_(context) {}

  ClockTraits traits() const override { return {}; }
  void resume() override {}
  void pause() override {}

 private:
  TracedTasks tasks_;
};

// Interrupts each running thread at each tick.
class PtraceClock : public Clock {
 public:
  PtraceClock(const ClockContext& context, const ClockRequest& request)
      : tasks_(context), sampler_(context, [](const Thread&) { return true; }) {
    sampler_.start_observing();
    context.activity.set_sampling_period(context.period);
    if (request.may_lower_rate) governor_.emplace(context);
  }

  ClockTraits traits() const override { return {ClockKind::Ptrace}; }
  void resume() override {
    sampler_.resume();
    if (governor_) governor_->set_recording(true);
  }
  void pause() override {
    sampler_.pause();
    if (governor_) governor_->set_recording(false);
  }
  void clear() override {
    if (governor_) governor_->clear();
  }
  std::optional<LoweredRate> lowered_rate() const override {
    return governor_ ? governor_->lowered_rate() : std::nullopt;
  }

 private:
  TracedTasks tasks_;
  StopSampler sampler_;
  std::optional<RateGovernor> governor_;
};

}  // namespace

ChosenClock choose_clock(const ClockContext& context, const ClockRequest& request,
                         const std::function<void(PerfClock&)>& open_events) {
  const bool has_events = !request.perf.events.empty();
  if (!has_events) {
    if (!request.perf.samples_time) return {std::make_unique<NoClock>(context)};
    if (request.kind == ClockKind::Ptrace) return {std::make_unique<PtraceClock>(context, request)};
    if (request.kind == ClockKind::Itimer)
      return {std::make_unique<ItimerClock>(context, request.undo_log)};
  }
  const bool must_be_perf = has_events || request.kind == ClockKind::Perf;
  try {
    auto perf = std::make_unique<PerfClock>(context, request.perf);
    if (!must_be_perf && request.needs_system_time && !perf->traits().sees_system_time) {
      return {std::make_unique<PtraceClock>(context, request)};
    }
    open_events(*perf);
    perf->start_observing();
    return {std::move(perf)};
  } catch (const Error& error) {
    if (has_events) throw Error("cannot sample events: {}", error.what());
    if (must_be_perf)
      throw Error("cannot use the perf clock: {}; or use --clock ptrace", error.what());
    context.notes.add(fmt::format("the ptrace clock took the place of perf: {}", error.what()));
    return {std::make_unique<PtraceClock>(context, request), Failure(error.what())};
  }
}

}  // namespace sprof
