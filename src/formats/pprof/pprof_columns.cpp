#include "formats/pprof/pprof_columns.hpp"

#include <algorithm>

#include "profile/limits.hpp"
#include "profile/units.hpp"

namespace sprof::pprof {
namespace {

std::optional<int64_t> nanoseconds_per(std::string_view unit) {
  if (unit == "nanoseconds" || unit == "nanosecond" || unit == "ns") return 1;
  if (unit == "microseconds" || unit == "microsecond" || unit == "us") return 1'000;
  if (unit == "milliseconds" || unit == "millisecond" || unit == "ms") return 1'000'000;
  if (unit == "seconds" || unit == "second" || unit == "s") return 1'000'000'000;
  return std::nullopt;
}

int64_t checked_product(uint64_t value, int64_t factor) {
  if (static_cast<int64_t>(value) < 0) {
    throw Error("it has negative values, as a difference of profiles does; use 'sprof diff'");
  }
  int64_t product = 0;
  if (__builtin_mul_overflow(value, factor, &product)) throw Error("a value in it is too large");
  return product;
}

bool counts_samples(const ValueType& type) {
  return type.type == "samples" || type.type == "sample";
}

}  // namespace

ColumnMap::ColumnMap(const Messages& file, bool is_ours, const std::string& wanted,
                     Recording& recording)
    : file_(file), is_mapped_(file.sample_types.size()) {
  if (file.sample_types.size() > 4 * kMaxMeasures) {
    throw Error("it has more than {} sample types", 4 * kMaxMeasures);
  }
  if (const auto unit = is_ours ? std::nullopt : nanoseconds_per(file.period_type.unit)) {
    period_ = checked_product(file.numbers[ProfileField::Period], *unit);
  }
  if (is_ours && position_of(kColumns[kCpu].type)) {
    map_own_columns(wanted, recording);
  } else {
    recording.measures[kCpuTime].is_recorded = false;
    map_other_columns(position_of_shown(wanted), is_ours, recording);
  }
  check_value_count(file.samples.size(), recording.measures.size() - kFirstAddedMeasure);
}

std::optional<size_t> ColumnMap::position_of(std::string_view type) const {
  const auto found = std::ranges::find(file_.sample_types, type, &ValueType::type);
  if (found == file_.sample_types.end()) return std::nullopt;
  return found - file_.sample_types.begin();
}

size_t ColumnMap::position_of_shown(const std::string& wanted) const {
  if (wanted.empty()) {
    return position_of(file_.text(file_.numbers[ProfileField::DefaultSampleType]))
        .value_or(file_.sample_types.size() - 1);
  }
  if (const auto position = position_of(wanted)) return *position;
  std::string known;
  for (const ValueType& type : file_.sample_types) {
    if (known.size() < 200) known += fmt::format(" {:.40}", std::string(type.type));
  }
  throw Error("it has no sample type '{}'; it has:{}", wanted, known);
}

void ColumnMap::map_own_columns(const std::string& wanted, Recording& recording) {
  for (size_t column = 0; column < kColumnCount; ++column) {
    own_columns_[column] = position_of(kColumns[column].type);
    if (own_columns_[column]) is_mapped_[*own_columns_[column]] = true;
  }
  recording.measures[kWallTime].is_recorded = own_columns_[kWall].has_value();
  map_other_columns(SIZE_MAX, true, recording);

  auto shown = recording.find_measure(
      wanted.empty() ? file_.text(file_.numbers[ProfileField::DefaultSampleType]) : wanted);
  if (!shown && wanted == block_measure().unit) shown = recording.find_blocks();
  if (!shown && !wanted.empty()) throw Error("{}", why_measure_is_missing(recording, wanted));
  const MeasureId time = recording.has_wall_time() ? kWallTime : kCpuTime;
  recording.shown = shown && *shown >= kFirstAddedMeasure ? *shown : time;
}

void ColumnMap::map_other_columns(size_t shown, bool is_ours, Recording& recording) {
  const bool shows_samples = shown != SIZE_MAX && counts_samples(file_.sample_types[shown]);
  own_columns_[kSamples] = shows_samples ? shown : position_of(kColumns[kSamples].type);
  for (size_t position = 0; position < is_mapped_.size(); ++position) {
    const ValueType& type = file_.sample_types[position];
    if (position != shown && (is_mapped_[position] || counts_samples(type))) continue;
    std::optional<int64_t> factor = nanoseconds_per(type.unit);
    Measure measure{std::string(type.type), type.unit.empty() ? "count" : std::string(type.unit)};
    if (counts_samples(type) && period_ > 0) {
      factor = period_;
      measure.name = file_.period_type.type;
    }
    if (factor) measure.unit = kColumns[kCpu].unit;
    if (measure.name.empty()) measure.name = "value";

    const auto take_column = [&](std::string_view suffix) {
      const auto found = is_ours ? position_of(measure.name + std::string(suffix)) : std::nullopt;
      if (found) is_mapped_[*found] = true;
      return found;
    };
    Source source{.amount = position,
                  .samples = take_column(kSamplesSuffix),
                  .error = take_column(kErrorSuffix),
                  .factor = factor.value_or(1)};
    if (!source.samples) source.samples = own_columns_[kSamples];
    measure.is_estimate = source.error.has_value();
    source.measure = recording.add_measure(measure);

    // Two sample types can give one measure, as counted samples and their time do.
    const auto rival = std::ranges::find(sources_, source.measure, &Source::measure);
    if (rival == sources_.end()) {
      sources_.push_back(source);
    } else if (position == shown) {
      *rival = source;
    }
    if (position == shown) recording.shown = source.measure;
  }
}

std::optional<MeasureId> ColumnMap::measure_at(size_t position) const {
  if (position == own_columns_[kCpu]) return kCpuTime;
  if (position == own_columns_[kWall]) return kWallTime;
  const auto source = std::ranges::find(sources_, position, &Source::amount);
  if (source == sources_.end()) return std::nullopt;
  return source->measure;
}

ColumnValues ColumnMap::figures_of(std::span<const uint64_t> numbers) const {
  ColumnValues figures{};
  for (size_t column = 0; column < kColumnCount; ++column) {
    if (const auto& position = own_columns_[column]) {
      figures[column] = checked_product(numbers[*position], 1);
    }
  }
  return figures;
}

Values ColumnMap::values_of(std::span<const uint64_t> numbers) const {
  const ColumnValues figures = figures_of(numbers);
  Values values{static_cast<uint64_t>(figures[kSamples]), nanoseconds(figures[kCpu]),
                nanoseconds(figures[kWall])};
  for (const Source& source : sources_) {
    const int64_t amount = checked_product(numbers[source.amount], source.factor);
    if (source.measure < kFirstAddedMeasure) {
      (source.measure == kCpuTime ? values.cpu : values.wall) = nanoseconds(amount);
      continue;
    }
    const auto error = static_cast<double>(source.error ? numbers[*source.error] : 0);
    values.add(source.measure,
               {amount, source.samples ? numbers[*source.samples] : 0, error * error});
  }
  return values;
}

}  // namespace sprof::pprof
