#include "profile/measure.hpp"

#include <algorithm>

namespace sprof {

Unit Measure::unit_kind() const {
  if (unit == "nanoseconds") return Unit::Nanoseconds;
  return unit == "bytes" ? Unit::Bytes : Unit::Other;
}

Value& Value::operator+=(const Value& other) {
  amount += other.amount;
  samples += other.samples;
  variance += other.variance;
  return *this;
}

Value Values::operator[](MeasureId measure) const {
  if (measure == kWallTime) return {wall.count(), count};
  if (measure == kCpuTime) {
    const bool is_wait = cpu.count() == 0 && wall.count() != 0;
    return {cpu.count(), is_wait ? 0 : count};
  }
  const size_t index = measure - kFirstAddedMeasure;
  return index < added.size() ? added[index] : Value();
}

void Values::add(MeasureId measure, const Value& value) {
  if (measure < kFirstAddedMeasure) {
    (measure == kCpuTime ? cpu : wall) += nanoseconds(value.amount);
    count += value.samples;
  } else if (!value.empty()) {
    const size_t index = measure - kFirstAddedMeasure;
    if (index >= added.size()) added.resize(index + 1);
    added[index] += value;
  }
}

Values& Values::operator+=(const Values& other) {
  count += other.count;
  cpu += other.cpu;
  wall += other.wall;
  added.resize(std::max(added.size(), other.added.size()));
  for (size_t index = 0; index < other.added.size(); ++index) added[index] += other.added[index];
  return *this;
}

bool Values::empty() const {
  return count == 0 && cpu.count() == 0 && wall.count() == 0 &&
         std::ranges::all_of(added, &Value::empty);
}

}  // namespace sprof
