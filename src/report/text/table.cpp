#include "report/text/table.hpp"

#include <algorithm>
#include <utility>

#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr size_t kGutter = 2;
// An expendable column is left out before text gets narrower than this.
constexpr size_t kTextBesideFigures = 24;
constexpr size_t kTextBesideText = 34;
constexpr size_t kNarrowestText = 6;
constexpr size_t kWidestPadding = 60;  // In a file, longer text pushes its own row out of line.

size_t width_of_all(const std::vector<size_t>& widths) {
  size_t sum = 0;
  for (const size_t width : widths) sum += width > 0 ? width + kGutter : 0;
  return sum > 0 ? sum - kGutter : 0;
}

}  // namespace

void TextTable::add(Row row) {
  for (Cell& cell : row) cell.text = displayable(cell.text);
  rows_.push_back(std::move(row));
}

std::vector<size_t> TextTable::widths(const TextStyle& style) const {
  std::vector<size_t> wanted(columns_.size());
  for (const Row& row : rows_) {
    for (size_t index = 0; index < row.size(); ++index) {
      const size_t width = display_width(row[index].prefix) + display_width(row[index].text);
      if (width > 0) wanted[index] = std::max({wanted[index], width, columns_[index].title.size()});
    }
  }
  const auto with_text_at_most = [&](size_t limit) {
    std::vector<size_t> limited = wanted;
    for (size_t index = 0; index < limited.size(); ++index) {
      if (columns_[index].kind != Kind::Number) limited[index] = std::min(limited[index], limit);
    }
    return limited;
  };
  if (style.width == 0) return with_text_at_most(kWidestPadding);

  for (;;) {
    size_t victim = 0;
    int highest = 0;
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (wanted[index] == 0 || columns_[index].expendable <= highest) continue;
      highest = columns_[index].expendable;
      victim = index;
    }
    const bool is_figure = highest != 0 && columns_[victim].kind == Kind::Number;
    const size_t comfortable = is_figure ? kTextBesideFigures : kTextBesideText;
    if (highest == 0 || width_of_all(with_text_at_most(comfortable)) <= style.width) break;
    wanted[victim] = 0;
  }
  size_t limit = style.width;
  while (limit > kNarrowestText && width_of_all(with_text_at_most(limit)) > style.width) --limit;
  return with_text_at_most(limit);
}

std::string TextTable::line(const Row& row, const std::vector<size_t>& widths,
                            const TextStyle& style) const {
  std::string result;
  size_t owed = 0;  // Spaces are written only when something follows them.
  for (size_t index = 0; index < row.size(); ++index) {
    if (widths[index] == 0) continue;
    const Kind kind = columns_[index].kind;
    std::string_view prefix = row[index].prefix;
    std::string text = row[index].text;
    if (style.width != 0 && kind != Kind::Number) {
      const size_t needed = std::min({display_width(text), kNarrowestText, widths[index]});
      prefix = first_columns(prefix, widths[index] - needed);
      const size_t room = widths[index] - display_width(prefix);
      text = kind == Kind::Text ? style.elide(text, room) : std::string(first_columns(text, room));
    }
    const size_t used = display_width(prefix) + display_width(text);
    const size_t padding = widths[index] - std::min(used, widths[index]);
    if (kind == Kind::Number) owed += padding;
    if (used > 0) {
      result.append(std::exchange(owed, 0), ' ');
      result += style.paint(Tone::Faint, prefix) + style.paint(row[index].tone, text);
    }
    owed += (kind == Kind::Number ? 0 : padding) + kGutter;
  }
  return result;
}

std::vector<std::string> TextTable::lines(const TextStyle& style) const {
  const std::vector<size_t> fitted = widths(style);
  Row titles;
  for (const Column& column : columns_) titles.push_back({column.title, Tone::Strong});
  std::vector<std::string> result = {line(titles, fitted, style)};
  for (const Row& row : rows_) result.push_back(line(row, fitted, style));
  return result;
}

std::string TextTable::render(const TextStyle& style) const {
  std::string text;
  if (rows_.empty()) return text;
  for (const std::string& each : lines(style)) text.append(each).push_back('\n');
  return text;
}

}  // namespace sprof
