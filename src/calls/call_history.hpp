#pragma once

#include <functional>
#include <map>
#include <optional>

#include "calls/call_trace.hpp"
#include "calls/slowest_calls.hpp"
#include "probes/runtime/probe_catalog.hpp"
#include "probes/runtime/timing/call_observer.hpp"
#include "record/profile_builder.hpp"

namespace sprof {

// What is kept of single timed calls: each function's distribution and slowest calls, and the
// trace. A call belongs to the recording in which it ends, with its whole length.
class CallHistory : public CallObserver {
 public:
  using ThreadNamer = std::function<ThreadId(CallingThread)>;

  // The trace goes straight to `live`, since a copy of that shares its memory.
  CallHistory(const ProbeCatalog& catalog, ProfileBuilder& live, ThreadNamer name_thread,
              std::optional<TraceSettings> trace);

  DraftId on_call(const TimedCall& call, DraftId replaced) override;
  void confirm(DraftId draft) override;
  void on_leaf_calls(CallingThread thread, ProbeId function,
                     std::span<const LeafCall> calls) override;
  void on_thread_end(CallingThread thread) override;

  void clear();  // When the live builder is cleared.

  // To a copy of the live profile, which has its probed functions.
  void contribute(Profile& profile) const;

 private:
  struct Function {
    std::optional<LocationId> entry;
    Distribution durations;
    SlowestCalls slowest;
    nanoseconds total{};
    nanoseconds overhead{};
  };

  struct Totals {
    std::vector<Function> functions;  // By id.
    std::optional<TraceLimit> trace;
    uint64_t open_calls = 0;
    uint64_t inferred_ends = 0;
  };

  struct ThreadState {
    ThreadId id = 0;
    RecentCalls recent;
  };

  struct Draft {
    ProbeId function;
    CallEnd end;
    nanoseconds overhead;
    SlowCall call;
    RecentCalls::Inner inner;
  };

  bool is_short(const Span& span) const { return trace_ && span.duration < trace_->slower_than; }
  LocationId entry_of(ProbeId function);
  ThreadState& state_of(CallingThread thread);
  std::vector<CalleeTime> callees_of(const TimedCall& call);
  void add_returned(const TimedCall& call, const Span& span, RecentCalls& recent);
  void add_to_trace(const Span& span, RecentCalls& recent);
  DraftId add_draft(const TimedCall& call, const Span& span, RecentCalls& recent);
  void commit(const Draft& draft, Totals& totals, ChunkedList<Span>& trace) const;
  static void describe(const Totals& totals, std::vector<std::string>& notes);

  const ProbeCatalog& catalog_;
  ProfileBuilder& live_;
  ThreadNamer name_thread_;
  std::optional<TraceSettings> trace_;
  Totals totals_;
  std::map<CallingThread, ThreadState> threads_;
  decltype(threads_)::value_type* latest_thread_ = nullptr;
  std::map<DraftId, Draft> drafts_;
  DraftId last_draft_ = kNoDraft;
};

}  // namespace sprof
