#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "profile/profile.hpp"

namespace sprof::perf_script {

// Gives each of perf's events a measure. The first clock is CPU time.
class EventMeasures {
 public:
  struct Weight {
    MeasureId measure = kCpuTime;
    uint64_t amount = 0;
  };

  // `rate` is for samples without a period, and zero if the user gave none.
  EventMeasures(Recording& recording, double rate);

  Weight weigh(std::string_view event, std::optional<uint64_t> period);

  // By the measure's name or the event's. An empty one means time, or else the first event.
  void show(const std::string& name);

 private:
  struct Column {
    MeasureId measure = kCpuTime;
    uint64_t default_amount = 1;
  };

  Column add_column(const std::string& spelling, bool has_period);

  Recording& recording_;
  double rate_;
  std::map<std::string, Column> columns_;  // By the event's spelling.
};

}  // namespace sprof::perf_script
