#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "report/text/text_style.hpp"

namespace sprof {

// Aligned columns that fit the terminal. Cells are escaped here, so callers pass text as it is.
class TextTable {
 public:
  enum class Kind {
    Number,  // Right-aligned, never cut.
    Text,    // Cut in the middle when space is short.
    Code,    // Cut at its end.
  };
  struct Column {
    std::string title;
    Kind kind = Kind::Number;
    int expendable = 0;  // On a narrow terminal, the highest above zero is left out first.
  };
  struct Cell {
    std::string text;
    Tone tone = Tone::Plain;
    std::string prefix;  // Indentation or tree lines: faint, and cut only after the text.
  };
  using Row = std::vector<Cell>;

  explicit TextTable(std::vector<Column> columns) : columns_(std::move(columns)) {}

  void add(Row row);  // An empty row is a blank line. A column of empty cells is left out.
  std::vector<std::string> lines(const TextStyle& style) const;  // The titles, then each row.
  std::string render(const TextStyle& style) const;

 private:
  std::vector<size_t> widths(const TextStyle& style) const;
  std::string line(const Row& row, const std::vector<size_t>& widths, const TextStyle& style) const;

  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

// Empty for what was not counted.
inline TextTable::Cell count_cell(std::optional<uint64_t> count) {
  return {count ? std::to_string(*count) : ""};
}

}  // namespace sprof
