#include "base/text.hpp"
#include "formats/gcov/lcov.hpp"

namespace sprof {
namespace {

// One family of markers. The line of a START is excluded, and that of a STOP is not.
class MarkedRegion {
 public:
  explicit MarkedRegion(const std::string& prefix)
      : line_(prefix + "LINE"), start_(prefix + "START"), stop_(prefix + "STOP") {}

  // To be called for each line in turn.
  bool excludes(std::string_view line) {
    if (line.find(start_) != line.npos) is_open_ = true;
    if (line.find(stop_) != line.npos) is_open_ = false;
    return is_open_ || line.find(line_) != line.npos;
  }

 private:
  std::string line_;
  std::string start_;
  std::string stop_;
  bool is_open_ = false;
};

}  // namespace

// The EXCEPTION_BR markers have nothing to exclude: a call that may throw is no branch of ours.
void apply_lcov_markers(std::string_view text, SourceCoverage& source) {
  if (text.find("LCOV_EXCL_") == text.npos) return;
  MarkedRegion lines("LCOV_EXCL_");
  MarkedRegion branches("LCOV_EXCL_BR_");
  for (uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (branches.excludes(line) && source.lines.contains(number)) {
      source.lines[number].branches.clear();
    }
    if (!lines.excludes(line)) continue;
    source.lines.erase(number);
    const auto functions = source.functions_on(number);
    source.functions.erase(functions.begin(), functions.end());
  }
}

}  // namespace sprof
