#include "record/jit/split_samples.hpp"

#include <cmath>
#include <numeric>

namespace sprof {
namespace {

// What the events of one row that have one stack add up to. Both times go under kCpuTime.
struct RowPart {
  SampleId row = 0;
  std::map<MeasureId, double> amounts;
  double events = 0;
};

using RowParts = std::map<StackId, RowPart>;

// A measure without events, such as bytes in use, follows the number of events of the others.
std::vector<double> shares_of(const RowParts& parts, MeasureId measure) {
  std::vector<double> shares;
  for (const auto& [stack, part] : parts) {
    const auto amount = part.amounts.find(measure);
    shares.push_back(amount == part.amounts.end() ? 0 : amount->second);
  }
  if (std::reduce(shares.begin(), shares.end()) > 0) return shares;
  shares.clear();
  for (const auto& [stack, part] : parts) shares.push_back(part.events);
  return shares;
}

// Takes a fraction out of what is left, so that rounding loses nothing.
template <typename Number>
Number take_fraction(Number& left, double fraction) {
  const Number part =
      fraction >= 1 ? left : static_cast<Number>(std::round(static_cast<double>(left) * fraction));
  left -= part;
  return part;
}

void share_out(Values left, const RowParts& parts, std::vector<Sample>& samples) {
  int64_t cpu = left.cpu.count(), wall = left.wall.count();
  for (MeasureId measure = 0; measure < left.measure_count(); ++measure) {
    if (measure == kWallTime) continue;
    const std::vector<double> shares = shares_of(parts, measure);
    double whole = std::reduce(shares.begin(), shares.end());
    auto share = shares.begin();
    for (const auto& [stack, part] : parts) {
      const double fraction = *share >= whole ? 1 : *share / whole;
      whole -= *share++;
      Values& values = samples[part.row].values;
      if (measure == kCpuTime) {
        values.count = take_fraction(left.count, fraction);
        values.cpu = nanoseconds(take_fraction(cpu, fraction));
        values.wall = nanoseconds(take_fraction(wall, fraction));
        continue;
      }
      Value& value = left.added[measure - kFirstAddedMeasure];
      values.add(measure,
                 {take_fraction(value.amount, fraction), take_fraction(value.samples, fraction),
                  take_fraction(value.variance, fraction)});
    }
  }
}

}  // namespace

void split_samples_by_time(Profile& profile, const std::function<bool(StackId)>& may_vary,
                           const std::function<StackId(StackId, nanoseconds)>& stack_at) {
  std::vector<Sample>& samples = profile.samples;
  std::map<SampleId, RowParts> rows;
  const size_t row_count = samples.size();
  for (const Event& event : profile.events) {
    const Sample row{samples[event.sample].thread, samples[event.sample].stack,
                     samples[event.sample].state, samples[event.sample].lock_holder};
    if (!may_vary(row.stack)) continue;
    RowParts& parts = rows[event.sample];
    const auto [entry, is_new] = parts.try_emplace(stack_at(row.stack, event.time));
    RowPart& part = entry->second;
    if (is_new) part.row = parts.size() == 1 ? event.sample : static_cast<SampleId>(samples.size());
    if (is_new && parts.size() > 1) samples.push_back(row);
    part.amounts[event.is_wait() ? kCpuTime : event.measure] += static_cast<double>(event.amount);
    part.events += 1;
  }

  const auto move_events = [&](EventTable& table) {
    EventTable moved = table.blank_copy();
    for (Event event : table) {
      if (const auto row = rows.find(event.sample); row != rows.end()) {
        const auto part = row->second.find(stack_at(samples[event.sample].stack, event.time));
        if (part != row->second.end()) event.sample = part->second.row;
      }
      moved.add(event, samples);
    }
    table = std::move(moved);
  };
  if (samples.size() > row_count) {
    move_events(profile.events);
    if (profile.overview) move_events(*profile.overview);
  }

  for (const auto& [row, parts] : rows) {
    for (const auto& [stack, part] : parts) samples[part.row].stack = stack;
    if (parts.size() > 1) share_out(std::exchange(samples[row].values, {}), parts, samples);
  }
}

}  // namespace sprof
