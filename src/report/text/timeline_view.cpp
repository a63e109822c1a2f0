#include "report/text/timeline_view.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/unicode.hpp"
#include "profile/activity/timeline.hpp"
#include "profile/breakdowns.hpp"

namespace sprof {
namespace {

constexpr size_t kTimelineWidthInFile = 120;
constexpr size_t kWidestThreadName = 28;
constexpr size_t kFewestIntervals = 8;
constexpr size_t kIntervalsPerTick = 10;
constexpr std::string_view kFunctionLetters = "abcdefghijklmnopqrstuvwxyz";

struct ChartCell {
  std::string_view glyph = " ";
  Tone tone = Tone::Plain;
};

class TimelinePrinter {
 public:
  TimelinePrinter(const TextView& view, TimeRange range) : view_(view), style_(view.style) {
    const size_t width = style_.width != 0 ? style_.width : kTimelineWidthInFile;
    threads_ = busiest_threads(view.profile());
    if (view.ranking.sort == SortKey::Name) {
      std::ranges::stable_sort(threads_, {}, [&](ThreadId id) { return title_of(id); });
    }
    thread_count_ = threads_.size();
    keep_top(threads_, view.ranking.top);
    for (const ThreadId thread : threads_)
      name_width_ = std::max(name_width_, display_width(title_of(thread)));
    name_width_ = std::min({name_width_, kWidestThreadName, std::max(width / 4, kFewestIntervals)});
    timeline_ =
        make_timeline(view.graph, threads_, range,
                      std::max(width, name_width_ + 1 + kFewestIntervals) - name_width_ - 1);
    choose_letters();
  }

  std::string print() const {
    std::string text = axis();
    for (const Timeline::Level& level : timeline_.levels) text += level_rows(level);
    if (thread_count_ > 1) text += sum_rows();
    for (size_t index = 0; index < threads_.size(); ++index) {
      text += row(title_of(threads_[index]), timeline_.threads[index],
                  [&](const auto& each) { return activity_cell(each); });
      text += function_row(timeline_.threads[index]);
    }
    return text + view_.omitted(thread_count_ - threads_.size(), "quieter thread") +
           function_key() + view_.legend(legend());
  }

 private:
  using Interval = Timeline::Interval;

  bool is_time() const { return view_.profile().recording.measures_time(); }
  std::string title_of(ThreadId thread) const {
    return displayable(thread_title(view_.profile().threads[thread]));
  }

  std::string_view bar(double fraction) const {
    constexpr std::array<std::string_view, 8> kBlocks = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    constexpr std::array<std::string_view, 4> kAscii = {"_", "-", "=", "#"};
    const auto pick = [&](const auto& glyphs) {
      const auto count = static_cast<double>(glyphs.size());
      return glyphs[static_cast<size_t>(std::clamp(std::round(fraction * count), 1.0, count)) - 1];
    };
    return style_.unicode ? pick(kBlocks) : pick(kAscii);
  }

  ChartCell bar_cell(int64_t amount, int64_t full) const {
    if (amount <= 0) return {};
    return {bar(static_cast<double>(amount) / static_cast<double>(full)), Tone::Good};
  }

  // Idle threads wait all the time, so any other state that is noticeable wins over waiting.
  ChartCell activity_cell(const Interval& interval) const {
    if (!is_time()) return bar_cell(interval.running, timeline_.greatest_of_a_thread);
    const int64_t length = timeline_.step.count();
    const int64_t held_up = std::max(interval.runnable, interval.locked_out);
    if (held_up > interval.running && (held_up >= length / 10 || held_up >= interval.waiting)) {
      return held_up == interval.runnable ? ChartCell{"Q", Tone::Warm} : ChartCell{"L", Tone::Hot};
    }
    if (interval.running > interval.waiting / 100) return bar_cell(interval.running, length);
    return {interval.waiting == 0 ? " " : style_.unicode ? "·" : ".", Tone::Faint};
  }

  std::string label(const std::string& name) const {
    const std::string shown = style_.elide(name, name_width_);
    return shown + std::string(name_width_ + 1 - display_width(shown), ' ');
  }

  // Cells of one tone are painted together, and blanks at the end are left off.
  std::string row(const std::string& name, const auto& intervals, auto cell_of) const {
    std::string text = label(name);
    std::string run;
    Tone tone = Tone::Plain;
    for (const auto& interval : intervals) {
      const ChartCell cell = cell_of(interval);
      if (cell.tone != tone)
        text += style_.paint(std::exchange(tone, cell.tone), std::exchange(run, ""));
      run += cell.glyph;
    }
    text += style_.paint(tone, run);
    return text.erase(text.find_last_not_of(' ') + 1) + '\n';
  }

  std::string function_row(const std::vector<Interval>& intervals) const {
    const std::string text = row("", intervals, [&](const Interval& interval) -> ChartCell {
      if (!interval.hottest) return {};
      const auto letter = letters_.find(*interval.hottest);
      return {letter != letters_.end() ? kFunctionLetters.substr(letter->second, 1) : "?",
              Tone::Faint};
    });
    return text == "\n" ? "" : text;
  }

  std::string scale_row(const std::string& text) const {
    return style_.paragraph(label("") + text, Tone::Faint, name_width_ + 1);
  }

  std::string sum_rows() const {
    int64_t peak = 0;
    for (const Interval& interval : timeline_.sum) peak = std::max(peak, interval.running);
    if (peak == 0) return "";
    const double cpus = static_cast<double>(peak) / static_cast<double>(timeline_.step.count());
    return row("all threads", timeline_.sum,
               [&](const Interval& each) { return bar_cell(each.running, peak); }) +
           scale_row("at most " + (is_time() ? fmt::format("{:.2f} CPUs", cpus)
                                             : view_.format.amount(peak) + " an interval"));
  }

  std::string level_rows(const Timeline::Level& level) const {
    const int64_t peak = std::ranges::max(level.values);
    return row(displayable(level.name), level.values,
               [&](int64_t value) { return bar_cell(value, peak); }) +
           scale_row("at most " +
                     WeightFormat({.measures = {{level.name, level.unit}}}, peak).amount(peak));
  }

  std::string axis() const {
    const size_t count = timeline_.sum.size();
    const nanoseconds last = timeline_.start + timeline_.step * static_cast<int64_t>(count);
    const bool is_brief = last < std::chrono::seconds(1);
    std::string ticks;
    for (size_t column = 0; column < count; column += kIntervalsPerTick) {
      const nanoseconds time = timeline_.start + timeline_.step * static_cast<int64_t>(column);
      const std::string tick = fmt::format(
          "|{:.12g}{}", to_seconds(time.count()) * (is_brief ? 1e3 : 1), is_brief ? "ms" : "s");
      if (column > 0 && (column <= ticks.size() || column + tick.size() > count)) continue;
      ticks.append(column - ticks.size(), ' ').append(tick);
    }
    return style_.paint(Tone::Strong, label("thread") + ticks) + '\n';
  }

  void choose_letters() {
    std::map<CallGraph::NodeId, size_t> counts;
    for (const std::vector<Interval>& intervals : timeline_.threads) {
      for (const Interval& interval : intervals) {
        if (interval.hottest) ++counts[*interval.hottest];
      }
    }
    for (const auto& entry : counts) lettered_.push_back(entry.first);
    std::ranges::stable_sort(lettered_, std::greater(),
                             [&](CallGraph::NodeId node) { return counts[node]; });
    unlettered_ = keep_top(lettered_, kFunctionLetters.size());
    for (size_t index = 0; index < lettered_.size(); ++index) letters_[lettered_[index]] = index;
  }

  std::string function_key() const {
    TextTable table({{"key", TextTable::Kind::Text},
                     {"self"},
                     {"hottest function", TextTable::Kind::Text},
                     {"module", TextTable::Kind::Text, 1}});
    for (size_t index = 0; index < lettered_.size(); ++index) {
      const CallGraph::NodeId node = lettered_[index];
      table.add({{std::string(1, kFunctionLetters[index])},
                 view_.amount(view_.graph.nodes()[node].self.weight),
                 view_.function(node),
                 view_.module(node)});
    }
    if (unlettered_ > 0) table.add({{"?"}, {}, {format_count(unlettered_, "other"), Tone::Faint}});
    return lettered_.empty() ? "" : '\n' + table.render(style_);
  }

  std::string legend() const {
    const Recording& recording = view_.profile().recording;
    std::string text =
        fmt::format("A column is {}. {} to {}: ", format_length(timeline_.step), bar(0), bar(1));
    if (!is_time()) {
      text += fmt::format("{}, up to {} for a thread. ", measure_name(recording),
                          view_.format.amount(timeline_.greatest_of_a_thread));
    } else if (recording.shows_wall_time()) {
      text += fmt::format(
          "running, for a little to all of it. Q: queueing for a CPU. L: waiting for another "
          "thread's lock. {}: waiting. ",
          style_.unicode ? "·" : "A dot");
    } else {
      text += "running, for a little to all of it; a recording with --wall shows waiting too. ";
    }
    return text +
           "The letters below a thread name its hottest function there. --from and --to zoom in.";
  }

  const TextView& view_;
  const TextStyle& style_;
  std::vector<ThreadId> threads_;
  size_t thread_count_ = 0;
  size_t name_width_ = std::string_view("all threads").size();
  Timeline timeline_;
  std::vector<CallGraph::NodeId> lettered_;
  size_t unlettered_ = 0;
  std::map<CallGraph::NodeId, size_t> letters_;
};

}  // namespace

std::string timeline_view(const TextView& view, std::optional<nanoseconds> from,
                          std::optional<nanoseconds> to) {
  const Profile& profile = view.profile();
  if (profile.events.empty() && profile.gauges.empty())
    return "There is no timeline: nothing was sampled.\n";
  const nanoseconds end = profile.recording.elapsed;
  return TimelinePrinter(view, {from.value_or(nanoseconds()), std::min(to.value_or(end), end)})
      .print();
}

}  // namespace sprof
