#pragma once

#include <algorithm>
#include <vector>

namespace sprof {

// The order in which observers hear of each event, from the tracer and from Activity alike.
enum class ObserverRank {
  OtherTracers,  // Arranges to give way before anyone changes the process.
  Waits,         // Needs the thread still stopped, and still known to the collector.
  Tasks,         // Tells the collector of a thread before its first sample, and of its end.
  ClockSignals,  // Claims a clock's signal, and asks for a sample in that stop.
  StopSamples,   // May resume the thread, after which nobody hears of that interrupt.
  Instruments,   // Gets only the signals that are no clock's.
};

// Observers by rank, whatever the order in which they were added; within a rank, in that order.
template <typename Observer>
class RankedList {
 public:
  void add(Observer& observer, ObserverRank rank) {
    const auto place = std::upper_bound(ranks_.begin(), ranks_.end(), rank);
    observers_.insert(observers_.begin() + (place - ranks_.begin()), &observer);
    ranks_.insert(place, rank);
  }

  auto begin() const { return observers_.begin(); }
  auto end() const { return observers_.end(); }

 private:
  std::vector<Observer*> observers_;
  std::vector<ObserverRank> ranks_;
};

}  // namespace sprof
