#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/pprof/pprof_messages.hpp"
#include "profile/profile.hpp"

namespace sprof::pprof {

// Matches a file's sample types with the measures of a profile.
class ColumnMap {
 public:
  // Adds the measures to `recording`, and shows `wanted`, or if that is empty the file's default.
  ColumnMap(const Messages& file, bool is_ours, const std::string& wanted, Recording& recording);

  // Both take one number for each sample type.
  ColumnValues figures_of(std::span<const uint64_t> numbers) const;
  Values values_of(std::span<const uint64_t> numbers) const;

  std::optional<MeasureId> measure_at(size_t position) const;
  int64_t period() const { return period_; }  // In nanoseconds; zero unless it is a time.

 private:
  struct Source {
    MeasureId measure = 0;
    size_t amount = 0;  // Positions among the sample types.
    std::optional<size_t> samples;
    std::optional<size_t> error;
    int64_t factor = 1;
  };

  std::optional<size_t> position_of(std::string_view type) const;
  size_t position_of_shown(const std::string& wanted) const;
  void map_own_columns(const std::string& wanted, Recording& recording);
  void map_other_columns(size_t shown, bool is_ours, Recording& recording);

  const Messages& file_;
  int64_t period_ = 0;
  std::array<std::optional<size_t>, kColumnCount> own_columns_;
  std::vector<bool> is_mapped_;  // By position.
  std::vector<Source> sources_;
};

}  // namespace sprof::pprof
