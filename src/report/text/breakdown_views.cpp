#include <fmt/core.h>

#include <algorithm>

#include "profile/breakdowns.hpp"
#include "report/text/text_view.hpp"

namespace sprof {

std::string lines_view(const TextView& view) {
  using Kind = TextTable::Kind;
  std::vector<LineCost> lines = ranked_lines(view.graph, view.ranking);
  const bool has_source =
      std::any_of(lines.begin(), lines.end(), [](const LineCost& line) { return line.line != 0; });
  const size_t omitted = keep_top(lines, view.ranking.top);
  TextTable table({{"self"},
                   {"error", Kind::Number, 2},
                   {"self%"},
                   {"total", Kind::Number, 1},
                   {"total%", Kind::Number, 3},
                   {"runnable", Kind::Number, 3},
                   {"waiting", Kind::Number, 2},
                   {"instructions"},
                   {"calls"},
                   {"line", Kind::Text},
                   {"function", Kind::Text},
                   {"module", Kind::Text, 4}});
  const bool has_totals = view.profile().has_stacks();
  for (const LineCost& line : lines) {
    const bool has_code = view.graph.nodes()[line.function].module != kNoModule;
    const TextTable::Cell place =
        line.file.empty()
            ? TextTable::Cell{has_code ? "?" : "", Tone::Faint}
            : TextTable::Cell{fmt::format("{}:{}", view.graph.short_path(line.file), line.line)};
    table.add({view.amount(line.self.weight), view.error(line.self), view.share(line.self.weight),
               has_totals ? view.amount(line.total.weight) : TextTable::Cell(),
               has_totals ? view.share(line.total.weight, false) : TextTable::Cell(),
               view.runnable(line.total), view.waiting(line.total),
               view.instructions(line.instructions), count_cell(line.calls), place,
               view.function(line.function), view.module(line.function)});
  }
  const char* legend = has_source ? "self: on the line itself. total: with the calls it makes. "
                                    "--annotate FUNCTION shows the source."
                                  : "No line is known: build with -g, or install the debug "
                                    "package, and record again.";
  return table.render(view.style) + view.omitted(omitted, "line") + view.legend(legend);
}

std::string threads_view(const TextView& view) {
  using Kind = TextTable::Kind;
  constexpr size_t kThreadColumn = 10;
  const Profile& profile = view.profile();
  std::vector<ThreadCost> threads = thread_costs(view.graph);
  if (view.ranking.sort == SortKey::Name) {
    std::stable_sort(threads.begin(), threads.end(), [&](const ThreadCost& a, const ThreadCost& b) {
      return name_to_show(profile.threads[a.thread]) < name_to_show(profile.threads[b.thread]);
    });
  }
  const size_t omitted = keep_top(threads, view.ranking.top);
  TextTable table({{"total"},
                   {"error", Kind::Number, 2},
                   {"total%"},
                   {"running", Kind::Number, 2},
                   {"runnable", Kind::Number, 2},
                   {"waiting"},
                   {"samples", Kind::Number, 5},
                   {"pid", Kind::Number, 3},
                   {"tid"},
                   {"process", Kind::Text, 4},
                   {"thread", Kind::Text},
                   {"hottest function", Kind::Text, 1}});
  const auto number = [](auto value) {
    return TextTable::Cell{value != 0 ? std::to_string(value) : ""};
  };
  for (const auto& [id, cost, hottest] : threads) {
    const ProfiledThread& thread = profile.threads[id];
    const bool is_title_left_over =
        !thread.process_title.empty() && name_to_show(thread) != thread.process_title;
    table.add({view.amount(cost.weight),
               view.error(cost),
               view.share(cost.weight),
               profile.recording.shows_wall_time() ? view.amount(cost.on_cpu()) : TextTable::Cell(),
               view.runnable(cost),
               view.waiting(cost),
               number(cost.samples),
               number(thread.pid),
               number(thread.tid),
               {is_title_left_over ? thread.process_title : thread.process_name},
               {thread_title({.name = name_to_show(thread), .labels = thread.labels})},
               view.function(hottest)});
  }
  for (const Gap& gap : profile.gaps) {
    const int64_t weight = profile.weight_of(gap);
    if (weight == 0) continue;
    TextTable::Row row = {view.amount(weight), {}, view.share(weight)};
    row.resize(kThreadColumn);
    row.push_back({gap.name + label_text(profile.label_sets[gap.labels]), Tone::Warning});
    table.add(std::move(row));
  }
  if (threads.empty() && view.graph.totals().unsampled == 0) {
    return "There are no threads to show: nothing was sampled.\n";
  }
  return table.render(view.style) + view.omitted(omitted, "thread");
}

}  // namespace sprof
