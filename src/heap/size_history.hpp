#pragma once

#include <utility>
#include <vector>

#include "os/event_loop.hpp"

namespace sprof {

// A size over time, in a bounded number of steps. When they run out, each takes twice as long. A
// step keeps its highest value and its last, so no peak is lost.
class SizeHistory {
 public:
  using Point = std::pair<Instant, int64_t>;

  void add(Instant time, int64_t size);
  std::vector<Point> points() const;

 private:
  struct Step {
    Instant start;
    Point highest;
    Point last;
  };

  void append(const Step& step);

  std::vector<Step> steps_;
  nanoseconds step_length_ = std::chrono::microseconds(100);
};

}  // namespace sprof
