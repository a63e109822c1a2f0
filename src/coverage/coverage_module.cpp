#include "coverage/coverage_module.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "profile/coverage/coverage_sources.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

constexpr size_t kMostOmissionsListed = 10;

// FNV-1a. Files keep these numbers, so the function must never change.
uint32_t fingerprint(std::initializer_list<std::string_view> parts) {
  uint32_t hash = 2166136261;
  for (const std::string_view part : parts) {
    for (const char byte : part) hash = (hash ^ static_cast<uint8_t>(byte)) * 16777619;
  }
  return hash;
}

std::string list_briefly(const std::vector<std::string>& items, std::string_view separator) {
  const size_t shown = std::min(items.size(), kMostOmissionsListed);
  return fmt::format("{}{}", fmt::join(std::span(items).first(shown), separator),
                     shown < items.size() ? fmt::format(" and {} more", items.size() - shown) : "");
}

std::string describe_folds(const LineTable& table) {
  std::vector<std::string> folds;
  for (std::vector<std::string> names : table.folds) {
    for (std::string& name : names) name = without_parameters(readable_name(name));
    folds.push_back(list_briefly(names, kMergedNameSeparator));
  }
  return list_briefly(folds, ", ");
}

}  // namespace

// Counts and hits must not be added to each other, so each is a build of its own.
CoveredModule::CoveredModule(ModuleId id, Binary& binary, LineTable table, bool with_counts)
    : id_(id), path_(binary.path()), plan_(binary, std::move(table), with_counts) {
  const std::string_view kind = with_counts ? "counts" : "hits";
  program_ = fingerprint({path_});
  build_ = fingerprint({kind, binary.build_id()});
  for (const Segment& segment : binary.segments()) {
    if (!binary.build_id().empty() || !segment.executable) continue;
    const std::span<const uint8_t> code = binary.bytes_at(segment.range.start);
    build_ += fingerprint({{reinterpret_cast<const char*>(code.data()), code.size()}});
  }
  std::map<std::tuple<std::string_view, std::string_view, uint64_t>, uint32_t> stamps;
  for (const LineTable::File& file : plan_.table().files) {
    const auto [stamp, is_new] = stamps.try_emplace({file.path, file.compiler, file.digest});
    if (is_new) {
      const std::string text = read_source_text(file.path).value_or(std::to_string(file.digest));
      stamp->second = fingerprint({kind, file.compiler, text});
    }
    stamps_.push_back(stamp->second);
  }
}

std::vector<std::pair<std::string, MeasuredSource>> CoveredModule::sources(
    const PointResults& results) const {
  std::vector<MeasuredSource> measured = plan_.interpret(results);
  std::vector<std::pair<std::string, MeasuredSource>> sources;
  for (const bool is_absolute : {true, false}) {
    for (size_t index = 0; index < measured.size(); ++index) {
      const LineTable::File& file = plan_.table().files[index];
      SourceCoverage& coverage = measured[index].coverage;
      if (file.path.starts_with('/') != is_absolute || coverage.lines.empty()) continue;
      coverage.stamp = stamps_[index];
      coverage.digest = file.digest;
      for (auto& function : coverage.functions) {
        function.second.program = program_;
        function.second.build = build_;
      }
      sources.emplace_back(file.path, std::move(measured[index]));
    }
  }
  return sources;
}

std::vector<std::string> CoveredModule::describe_omissions(const PointResults& results) const {
  const std::string_view name = file_name(path_);
  if (!plan_.was_probed(results)) {
    return {fmt::format("coverage leaves out {}, which could not be probed", name)};
  }
  std::vector<std::string> notes;
  const size_t listed = std::min(results.refused.size(), kMostOmissionsListed);
  for (const RefusedPoint& point : std::span(results.refused).first(listed)) {
    notes.push_back(fmt::format("coverage leaves out {}+{:#x}{}: {}", name, point.address.value,
                                plan_.describe(point.address), point.reason));
  }
  if (results.refused.size() > listed) {
    notes.push_back(fmt::format("coverage leaves out {} more addresses of {}",
                                results.refused.size() - listed, name));
  }
  if (!plan_.table().folds.empty()) {
    notes.push_back(fmt::format(
        "coverage leaves out identical functions of {} that were folded into one, since either may "
        "have run: {}; build with -fno-ipa-icf and link without --icf",
        name, describe_folds(plan_.table())));
  }
  if (!plan_.table().vanished_functions.empty()) {
    notes.push_back(fmt::format(
        "gcc left no code in {} for {}; where it folded one into an identical function, that one's "
        "coverage is of both; build with -fno-ipa-icf",
        name, list_briefly(plan_.table().vanished_functions, ", ")));
  }
  return notes;
}

}  // namespace sprof
