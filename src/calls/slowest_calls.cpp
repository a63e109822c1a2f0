#include "calls/slowest_calls.hpp"

#include <algorithm>

namespace sprof {

[[gnu::noinline]] void SlowestCalls::add(SlowCall call) {
  const auto is_longer = [](const SlowCall& left, const SlowCall& right) {
    return left.span.duration > right.span.duration;
  };
  if (calls_.size() == kSlowCallsPerFunction) {
    longest_dropped_ = shortest_kept_;
    std::ranges::pop_heap(calls_, is_longer);
    calls_.pop_back();
  }
  calls_.push_back(std::move(call));
  std::ranges::push_heap(calls_, is_longer);
  if (calls_.size() == kSlowCallsPerFunction) shortest_kept_ = calls_.front().span.duration;
}

}  // namespace sprof
