#include "heap/size_history.hpp"

namespace sprof {

void SizeHistory::add(Instant time, int64_t size) {
  constexpr size_t kMostSteps = 2000;
  append({time, {time, size}, {time, size}});
  while (steps_.size() > kMostSteps) {
    step_length_ *= 2;
    for (const Step& step : std::exchange(steps_, {})) append(step);
  }
}

void SizeHistory::append(const Step& step) {
  if (steps_.empty() || step.start - steps_.back().start >= step_length_) {
    return steps_.push_back(step);
  }
  Step& latest = steps_.back();
  if (step.highest.second > latest.highest.second) latest.highest = step.highest;
  latest.last = step.last;
}

std::vector<SizeHistory::Point> SizeHistory::points() const {
  std::vector<Point> points;
  for (const Step& step : steps_) {
    if (step.highest != step.last) points.push_back(step.highest);
    points.push_back(step.last);
  }
  return points;
}

}  // namespace sprof
