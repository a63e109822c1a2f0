#include <fmt/core.h>

#include <algorithm>

#include "report/text/text_view.hpp"

namespace sprof {
namespace {

constexpr size_t kHottestBins = 20;

struct HitBin {
  const Histogram::Region* region;
  uint64_t index;
  uint32_t samples;
};

std::string range_text(ElfRange range) {
  return fmt::format("{:#x}-{:#x}", range.start.value, range.end.value);
}

std::string bin_width_text(const Histogram& histogram, const Histogram::Region& region) {
  if (region.scale == Histogram::kTwoByteBins) return "2";
  const double counter_size = histogram.counter_bits() / 8.0;
  return fmt::format("{:g}", std::max(counter_size, counter_size * 65536 / region.scale));
}

class HistogramPrinter {
 public:
  explicit HistogramPrinter(const TextView& view)
      : view_(view), profile_(view.profile()), histogram_(profile_.histogram) {
    whole_ = histogram_.overflow();
    for (const Histogram::Region& region : histogram_.regions()) {
      for (const auto& [index, samples] : region.bins) {
        whole_ += samples;
        if (is_shown(region)) bins_.push_back({&region, index, samples});
      }
    }
    std::stable_sort(bins_.begin(), bins_.end(),
                     [](const HitBin& a, const HitBin& b) { return a.samples > b.samples; });
    for (const Sample& sample : profile_.samples) {
      if (sample.stack == kEmptyStack) continue;
      const Location& leaf = profile_.locations[profile_.stacks.leaf(sample.stack)];
      leaves_[{leaf.module, leaf.address}] = profile_.stacks.leaf(sample.stack);
    }
  }

  std::string regions() const {
    TextTable table({{"samples"},
                     {"share"},
                     {"bins hit", TextTable::Kind::Number, 2},
                     {"scale", TextTable::Kind::Number, 1},
                     {"bin bytes"},
                     {"region"},
                     {"module", TextTable::Kind::Text}});
    for (const Histogram::Region& region : histogram_.regions()) {
      if (!is_shown(region)) continue;
      uint64_t samples = 0;
      for (const auto& bin : region.bins) samples += bin.second;
      table.add({{std::to_string(samples)},
                 share(samples),
                 {std::to_string(region.bins.size())},
                 {region.scale == Histogram::kTwoByteBins ? "" : std::to_string(region.scale)},
                 {bin_width_text(histogram_, region)},
                 {range_text(region.range)},
                 {profile_.module_name(region.module)}});
    }
    table.add(
        {count(histogram_.overflow()), share(histogram_.overflow()), {}, {}, {}, {"overflow"}});
    return table.render(view_.style);
  }

  std::string hottest_bins() {
    const size_t omitted =
        keep_top(bins_, view_.ranking.top != 0 ? view_.ranking.top : kHottestBins);
    TextTable table({{"samples"},
                     {"share"},
                     {"bin", TextTable::Kind::Number, 2},
                     {"addresses"},
                     {"function", TextTable::Kind::Text},
                     {"module", TextTable::Kind::Text, 1}});
    for (const HitBin& bin : bins_) {
      const ElfRange range = histogram_.range_of(*bin.region, bin.index);
      table.add({count(bin.samples),
                 share(bin.samples),
                 {std::to_string(bin.index)},
                 {range_text(range)},
                 functions_in(bin.region->module, range),
                 {profile_.module_name(bin.region->module), Tone::Faint}});
    }
    return table.render(view_.style) +
           (omitted == 0 ? ""
                         : view_.style.paragraph(fmt::format("({} not shown; --top N lists more)",
                                                             format_count(omitted, "bin")),
                                                 Tone::Faint));
  }

 private:
  bool is_shown(const Histogram::Region& region) const {
    return view_.ranking.modules.empty() ||
           module_matches(view_.ranking.modules, profile_.modules[region.module]);
  }

  TextTable::Cell count(uint32_t samples) const {
    if (samples < histogram_.counter_limit()) return {std::to_string(samples)};
    return {fmt::format("{} (full)", samples), Tone::Warning};
  }

  TextTable::Cell share(uint64_t samples) const {
    const double fraction =
        static_cast<double>(samples) / std::max(static_cast<double>(whole_), 1.0);
    return {format_percent(fraction), tone_of_share(fraction)};
  }

  TextTable::Cell functions_in(ModuleId module, ElfRange range) const {
    const auto first = leaves_.lower_bound({module, range.start});
    const auto end = leaves_.lower_bound({module, range.end});
    if (first == end) return {};
    const CallGraph::NodeId function = view_.graph.node_at(first->second);
    TextTable::Cell cell = view_.function(function);
    if (view_.graph.node_at(std::prev(end)->second) != function) cell.text += " and others";
    return cell;
  }

  const TextView& view_;
  const Profile& profile_;
  const Histogram& histogram_;
  uint64_t whole_ = 0;
  std::vector<HitBin> bins_;
  std::map<std::pair<ModuleId, ElfAddress>, LocationId> leaves_;
};

}  // namespace

std::string histogram_view(const TextView& view) {
  const Histogram& histogram = view.profile().histogram;
  if (histogram.regions().empty() && histogram.overflow() == 0) {
    return "There is no region histogram: only sprof's own sampling records one.\n";
  }
  HistogramPrinter printer(view);
  const std::string regions = printer.regions();
  const std::string bins = printer.hottest_bins();
  const Recording& recording = view.profile().recording;
  const std::string caveat =
      recording.measures_time() ? ""
                                : view.style.paragraph("These counters hold samples of time, not " +
                                                           measure_name(recording) + '.',
                                                       Tone::Warning);
  return caveat + regions + (bins.empty() ? "" : '\n' + bins) +
         view.legend(fmt::format("{}-bit counters, at link-time addresses. overflow: samples "
                                 "outside every region.{}",
                                 histogram.counter_bits(),
                                 view.profile().recording.is_filtered
                                     ? " Counters know no stacks, so only --module filters them."
                                     : ""));
}

}  // namespace sprof
