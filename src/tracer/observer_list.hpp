#pragma once

#include "base/error.hpp"
#include "base/shortage.hpp"
#include "tracer/observer_order.hpp"
#include "tracer/trace_observer.hpp"

namespace sprof {

// A failure must not leave a stop half handled. It is reported, and ends the recording later.
template <typename Work>
void contain_failure(Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    report_failure(cause_of(error));
  }
}

class ObserverList : public RankedList<TraceObserver> {
 public:
  template <typename... Parameters, typename... Arguments>
  void notify(void (TraceObserver::*callback)(Parameters...), Arguments&&... arguments) const {
    for (TraceObserver* observer : *this) {
      contain_failure([&] { (observer->*callback)(arguments...); });
    }
  }

  SignalFate offer_signal(Thread& thread, const siginfo_t& info) const {
    SignalFate fate = SignalFate::Deliver;
    for (TraceObserver* observer : *this) {
      contain_failure([&] { fate = observer->on_signal(thread, info); });
      if (fate == SignalFate::Suppress) break;
    }
    return fate;
  }

  void undo_changes(Process& process) const {
    for (TraceObserver* observer : *this) {
      if (!process.is_traced_whole() || process.threads.empty()) return;
      contain_failure([&] { observer->before_release(process); });
    }
  }
};

}  // namespace sprof
