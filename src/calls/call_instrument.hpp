#pragma once

#include <memory>

#include "calls/call_history.hpp"
#include "probes/runtime/probe_engine.hpp"
#include "probes/runtime/timing/cycle_clock.hpp"
#include "record/instrument.hpp"

namespace sprof {

// Runs the probe engine for a recording, and reports its calls and times. Coverage shares the
// engine, and needs only to read its own results.
class CallInstrument : public Instrument {
 public:
  CallInstrument(const InstrumentContext& context, ProbeSettings settings,
                 std::optional<TraceSettings> trace = {});

  const std::shared_ptr<ProbeEngine>& engine() const { return engine_; }

  void check(Binary& program, const CodeMap* running) override;
  void resume() override { engine_->set_recording(true); }
  void pause() override { engine_->set_recording(false); }
  void clear() override;
  void hold_results(bool is_held) override { engine_->hold_results(is_held); }
  bool translate(pid_t pid, Snapshot& snapshot) override {
    return engine_->translate(pid, snapshot);
  }
  void before_snapshot() override { engine_->results(); }
  void contribute(ProfileBuilder& builder, bool is_final) override;

  void on_attach(Process& process) override { engine_->on_attach(process); }
  void on_fork(Thread& child, Process& parent) override { engine_->on_fork(child, parent); }
  void on_exec(Thread& thread, pid_t former_tid) override { engine_->on_exec(thread, former_tid); }
  void on_thread_start(Thread& thread) override { engine_->on_thread_start(thread); }
  void on_thread_end(Thread& thread) override { engine_->on_thread_end(thread); }
  void on_process_end(Process& process) override { engine_->on_process_end(process); }
  void before_release(Process& process) override { engine_->before_release(process); }
  SignalFate on_signal(Thread& thread, const siginfo_t& info) override {
    return engine_->on_signal(thread, info);
  }

 private:
  double cycles_per_second() const;

  std::shared_ptr<ProbeEngine> engine_;
  CallHistory history_;
  ClockPair started_ = ClockPair::read(CLOCK_MONOTONIC_RAW);  // That clock is not slewed.
};

}  // namespace sprof
