#include "report/text/spread_view.hpp"

#include <fmt/core.h>

namespace sprof {

std::string spread_view(const TextView& view, Spread spread) {
  using Kind = TextTable::Kind;
  constexpr double kUneven = 1.25;
  const bool shows_totals = view.ranking.sort == SortKey::Total;
  TextTable table({{"least"},
                   {"mean"},
                   {"most"},
                   {"most/mean", Kind::Number, 1},
                   {"most in", Kind::Text, 2},
                   {"function", Kind::Text},
                   {"module", Kind::Text, 3}});
  const auto add = [&](const CostRange& range, TextTable::Cell name, TextTable::Cell module) {
    if (range.sum == 0) return;
    const double ratio = static_cast<double>(range.most) / static_cast<double>(range.sum) *
                         static_cast<double>(spread.members.size());
    table.add({view.amount(range.least),
               view.amount(spread.mean(range)),
               view.amount(range.most),
               {fmt::format("{:.2f}", ratio), ratio >= kUneven ? Tone::Warning : Tone::Plain},
               {spread.members[range.most_in]},
               std::move(name),
               std::move(module)});
  };
  if (spread.whole.sum == 0) return "There is no spread: nothing was sampled.\n";
  if (!shows_totals) std::erase_if(spread.rows, [](const auto& row) { return row.self.sum == 0; });
  const size_t omitted = keep_top(spread.rows, view.ranking.top);
  add(spread.whole, {"[all]", Tone::Faint}, {});
  for (const Spread::Row& row : spread.rows) {
    add(shows_totals ? row.total : row.self, view.function(row.function),
        view.module(row.function));
  }
  std::string title = fmt::format("{} across {} {}", shows_totals ? "Total" : "Self",
                                  spread.members.size(), spread.noun());
  if (const size_t others = spread.processes_without_rank; others > 0) {
    title += fmt::format(", leaving out {} {} without a rank", others,
                         others == 1 ? "process" : "processes");
  }
  return view.style.paragraph(title + ':') + table.render(view.style) +
         view.omitted(omitted, "function") +
         view.legend(
             fmt::format("most/mean is 1 where the work is even. Unsampled time is left out. {}",
                         shows_totals ? "" : "--sort total adds the callees."));
}

}  // namespace sprof
