#include "report/top/live_model.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/unicode.hpp"
#include "profile/kernel_frames.hpp"
#include "profile/merge.hpp"
#include "profile/python_frames.hpp"
#include "report/quality.hpp"
#include "report/text/text_view.hpp"

namespace sprof {
namespace {

constexpr size_t kRecentIntervals = 5;

}  // namespace

void LiveModel::add(Profile interval) {
  interval.forget_times();  // Or the sum would grow for as long as top runs.
  fold_kernel_frames(interval);
  fold_interpreter_frames(interval);
  ProfileSum sum;
  if (!recent_.empty()) sum.add(std::move(since_start_));
  sum.add(interval);
  since_start_ = sum.take();
  recent_.push_back(std::move(interval));
  if (recent_.size() > kRecentIntervals) recent_.pop_front();
  if (!is_frozen_) rebuild();
}

void LiveModel::rebuild() {
  ProfileSum sum;
  if (shows_recent_) {
    for (const Profile& interval : recent_) sum.add(interval);
  }
  shown_ = shows_recent_ ? sum.take() : since_start_;
  graph_ = std::make_unique<CallGraph>(shown_);
  list_rows();
}

LiveModel::FunctionName LiveModel::name_of(CallGraph::NodeId node) const {
  return {shown_.module_name(graph_->nodes()[node].module), graph_->nodes()[node].source.text};
}

void LiveModel::list_rows() {
  rows_.clear();
  for (const CallGraph::NodeId id : rank_functions(*graph_, {sort_}).nodes) {
    if (opened_.empty()) rows_.push_back({id});
    if (opened_.empty() || name_of(id) != opened_.back()) continue;
    const CallGraph::Node& node = graph_->nodes()[id];
    for (const CallGraph::EdgeId edge : node.callers) {
      rows_.push_back({graph_->edges()[edge].caller, &graph_->edges()[edge], true});
    }
    rows_.push_back({id});
    for (const CallGraph::EdgeId edge : node.callees) {
      rows_.push_back({graph_->edges()[edge].callee, &graph_->edges()[edge]});
    }
  }
  const auto is_followed = [&](const Row& row) { return name_of(row.function) == followed_; };
  if (selected_ < rows_.size() && is_followed(rows_[selected_])) return;
  const auto row = std::find_if(rows_.begin(), rows_.end(), is_followed);
  selected_ = row != rows_.end() ? static_cast<size_t>(row - rows_.begin()) : 0;
}

void LiveModel::select(size_t row) {
  if (rows_.empty()) return;
  selected_ = std::min(row, rows_.size() - 1);
  followed_ = name_of(rows_[selected_].function);
}

void LiveModel::press(Key key) {
  const auto sort_by = [&](SortKey sort) {
    sort_ = sort;
    opened_.clear();
    followed_.reset();
  };
  switch (key) {
    case Key::Up: return select(selected_ - std::min<size_t>(selected_, 1));
    case Key::Down: return select(selected_ + 1);
    case Key::PageUp: return select(selected_ - std::min(selected_, page_));
    case Key::PageDown: return select(selected_ + page_);
    case Key::Open:
      if (rows_.empty() || (!opened_.empty() && rows_[selected_].edge == nullptr)) return;
      opened_.push_back(name_of(rows_[selected_].function));
      followed_.reset();
      break;
    case Key::Back:
      if (opened_.empty()) return;
      followed_ = opened_.back();
      opened_.pop_back();
      break;
    case Key::SortBySelf: sort_by(SortKey::Self); break;
    case Key::SortByTotal: sort_by(SortKey::Total); break;
    case Key::SortByName: sort_by(SortKey::Name); break;
    case Key::SwitchSpan: shows_recent_ = !shows_recent_; return rebuild();
    case Key::Freeze:
      is_frozen_ = !is_frozen_;
      if (!is_frozen_) rebuild();
      break;
    case Key::Reset:
      recent_.clear();
      since_start_ = Profile();
      return rebuild();
  }
  list_rows();
}

std::vector<std::string> LiveModel::heading() const {
  const Recording& recording = shown_.recording;
  if (recent_.empty()) return {"sprof top", "Sampling..."};
  const double seconds = to_seconds(recording.duration.count());
  std::string figures = fmt::format("{} {:.1f}s", shows_recent_ ? "last" : "all", seconds);
  if (recording.kernel_cpu && seconds > 0) {
    figures +=
        fmt::format(": {:.0f}% CPU", 100 * to_seconds(recording.kernel_cpu->count()) / seconds);
  }
  const std::vector<std::string> quality = quality_figures(*graph_);
  for (size_t index = 1; index < quality.size(); ++index) figures += ", " + quality[index];

  std::vector<std::string> lines = {
      (is_frozen_ ? "[frozen] " : "") + recent_.back().recording.command, figures};
  for (const std::string& note : recorded_notes(recent_.back().recording)) {
    if (lines.size() < 4) lines.push_back(note_line(note));
  }
  if (!opened_.empty()) {
    lines.push_back(opened_.back().second + (rows_.empty() ? " is in no sample now" : ""));
    if (!rows_.empty()) lines.back().insert(0, "Callers and callees of ");
  } else if (rows_.empty()) {
    lines.emplace_back(
        "The process is blocked, or waiting for a CPU. With --wall, top shows where.");
  }
  return lines;
}

std::vector<std::string> LiveModel::table_lines(const TextStyle& style, size_t end) const {
  const TextView view{*graph_, style};
  const auto title = [&](const char* text, SortKey key) {
    return (opened_.empty() && sort_ == key ? "*" : "") + std::string(text);
  };
  TextTable table({{title("self%", SortKey::Self)},
                   {title("total%", SortKey::Total)},
                   {"self", TextTable::Kind::Number, 2},
                   {"total", TextTable::Kind::Number, 3},
                   {"waiting", TextTable::Kind::Number, 1},
                   {title("function", SortKey::Name), TextTable::Kind::Text},
                   {"module", TextTable::Kind::Text, 4}});
  for (size_t index = first_visible_; index < end; ++index) {
    const auto& [function, edge, is_caller] = rows_[index];
    const CallGraph::Node& node = graph_->nodes()[function];
    const Cost& total = edge != nullptr ? edge->cost : node.total;
    TextTable::Cell name = view.function(function);
    if (edge != nullptr) name.prefix = is_caller ? "  from " : "    to ";
    table.add({edge != nullptr ? TextTable::Cell() : view.share(node.self.weight),
               view.share(total.weight),
               edge != nullptr ? TextTable::Cell() : view.amount(node.self.weight),
               view.amount(total.weight), view.waiting(total), name, view.module(function)});
  }
  return table.lines(style);
}

LiveModel::Screen LiveModel::screen(const TextStyle& style, size_t height) {
  Screen screen;
  for (const std::string& line : heading()) {
    screen.heading.push_back(style.elide(displayable(line), style.width));
  }
  page_ = std::max(height, screen.heading.size() + 4) - screen.heading.size() - 3;
  first_visible_ =
      std::clamp(first_visible_, selected_ - std::min(selected_, page_ - 1), selected_);
  const size_t end = std::min(rows_.size(), first_visible_ + page_);

  screen.rows = table_lines(style, end);
  screen.titles = screen.rows.front();
  screen.rows.erase(screen.rows.begin());
  const WeightFormat format(shown_.recording, graph_->totals().weight());
  for (size_t index = first_visible_; index < end; ++index) {
    const int64_t self = graph_->nodes()[rows_[index].function].self.weight;
    const Tone in_graph = rows_[index].edge == nullptr ? Tone::Strong : Tone::Plain;
    screen.tones.push_back(opened_.empty() && self > 0 ? tone_of_share(format.fraction(self))
                           : opened_.empty()           ? Tone::Plain
                                                       : in_graph);
  }
  screen.selected = selected_ - first_visible_;
  screen.help = fmt::format("q quit  Enter callers  {}  a {}  Space freeze  r reset",
                            opened_.empty() ? "s/t/n sort" : "Left back",
                            shows_recent_ ? "all time" : "recent");
  return screen;
}

}  // namespace sprof
