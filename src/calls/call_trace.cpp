#include "calls/call_trace.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sprof {

RecentCalls::Inner RecentCalls::add_slow(const Span& call) {
  // Calls come in the order of their ends, so one that started later was inside this one.
  if (latest_slow_start_ > call.start) return {};
  latest_slow_start_ = call.start;
  const auto is_earlier = [&](const Span& each) { return each.start < call.start; };
  const auto first = std::find_if(calls_.rbegin(), calls_.rend(), is_earlier).base();
  const bool is_cut = static_cast<size_t>(calls_.end() - first) > TraceSettings::kMostInnerCalls;
  return {{first + (is_cut ? 1 : 0), calls_.end()}, is_cut};
}

void TraceLimit::add(ChunkedList<Span>& trace, const RecentCalls::Inner& inner) {
  for (const Span& call : inner.calls) add(trace, call);
  if (inner.is_cut) ++cut_calls_;
}

bool TraceLimit::make_space(ChunkedList<Span>& trace, const Span& call) {
  if (!settings_.slower_than) {
    if (dropped_++ == 0) boundary_ = call.end();
    return false;
  }
  const auto oldest = trace.drop_oldest_chunk();
  dropped_ += oldest->size();
  for (const Span& each : *oldest) boundary_ = std::max(boundary_, each.end());
  return true;
}

std::optional<nanoseconds> TraceLimit::complete_from() const {
  if (dropped_ != 0) return std::nullopt;
  return settings_.slower_than.value_or(nanoseconds(0));
}

void TraceLimit::describe(std::vector<std::string>& notes) const {
  const double boundary = std::chrono::duration<double>(boundary_).count();
  if (dropped_ != 0 && settings_.slower_than) {
    notes.push_back(
        fmt::format("the trace keeps the last {} calls: {} were dropped, from the first {:.3f} s; "
                    "raise --slower-than, or save it in parts with --every",
                    settings_.most_calls, dropped_, boundary));
  } else if (dropped_ != 0) {
    notes.push_back(
        fmt::format("the trace is full at {} calls: {} were dropped, from about {:.3f} s on; time "
                    "fewer functions, or add --slower-than",
                    settings_.most_calls, dropped_, boundary));
  }
  if (cut_calls_ != 0) {
    notes.push_back(
        fmt::format("in {} of the slow calls, the trace keeps only the last {} shorter calls",
                    cut_calls_, TraceSettings::kMostInnerCalls));
  }
}

}  // namespace sprof
