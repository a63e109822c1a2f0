#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "sampling/event_kinds.hpp"

namespace sprof {

// What the kernel has counted of one event, over all threads and CPUs.
struct EventReading {
  uint64_t count = 0;
  uint64_t lost_samples = 0;            // Told since Linux 6.0.
  std::chrono::nanoseconds counting{};  // For how long the event had a counter.
  std::chrono::nanoseconds running{};   // For how long the threads ran.
};

// Sets the samples of one event against the kernel's count. Samples are never scaled: what they do
// not cover gets a row of its own, be it lost, short of a period, or missed for want of a counter.
class EventTally {
 public:
  explicit EventTally(const EventRequest& request) : request_(request) {}

  void add_sample(bool lacked_stack);
  void add_foreign_sample() { ++since_clear_.foreign; }       // Counted twice, or not of a target.
  void suspect_loss() { since_clear_.may_have_lost = true; }  // Its ring has lost some record.
  void update(const EventReading& reading) { latest_ = reading; }
  void clear();  // As of the latest reading.

  uint64_t unsampled() const;
  std::vector<std::string> notes(size_t stack_window) const;

 private:
  struct Samples {
    uint64_t kept = 0;
    uint64_t cut = 0;
    uint64_t foreign = 0;
    bool may_have_lost = false;
  };

  double share_with_counter() const;

  EventRequest request_;
  EventReading at_clear_;
  EventReading latest_;
  Samples since_clear_;
};

}  // namespace sprof
