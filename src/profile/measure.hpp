#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace sprof {

using std::chrono::nanoseconds;

using MeasureId = uint16_t;  // An index into Recording::measures.
constexpr MeasureId kCpuTime = 0;
constexpr MeasureId kWallTime = 1;
constexpr MeasureId kFirstAddedMeasure = 2;

enum class Unit { Nanoseconds, Bytes, Other };

// One column of a profile, in pprof's words: "alloc_space" in "bytes".
struct Measure {
  std::string name;
  std::string unit;
  bool is_estimate = false;  // Weighed from samples; Value::variance gives the error.
  bool is_level = false;     // A state at one moment, such as bytes in use, so it has no events.
  bool is_recorded = true;   // CPU and wall time are listed even where they were not measured.
  bool is_counted = false;   // By probes, so it has no samples, stacks, threads or events.

  Unit unit_kind() const;
  bool is_time() const { return unit_kind() == Unit::Nanoseconds; }
};

// The instructions executed, from the counts of basic blocks.
inline Measure block_measure() {
  return {.name = "blocks", .unit = "instructions", .is_counted = true};
}

// What some samples add up to in one measure.
struct Value {
  int64_t amount = 0;
  uint64_t samples = 0;
  double variance = 0;  // Of `amount`, for an estimate.

  Value& operator+=(const Value& other);
  bool empty() const { return amount == 0 && samples == 0; }
};

// A value for each measure. Nearly every row holds only time, which therefore needs no allocation.
struct Values {
  uint64_t count = 0;  // The samples behind both times.
  nanoseconds cpu{};
  nanoseconds wall{};
  std::vector<Value> added;  // From kFirstAddedMeasure on; those beyond its end are zero.

  MeasureId measure_count() const {
    return static_cast<MeasureId>(kFirstAddedMeasure + added.size());
  }
  Value operator[](MeasureId measure) const;
  void add(MeasureId measure, const Value& value);
  Values& operator+=(const Values& other);
  bool empty() const;
};

}  // namespace sprof
