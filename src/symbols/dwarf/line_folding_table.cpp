#include <algorithm>

#include "symbols/dwarf/line_folding.hpp"
#include "symbols/names.hpp"
#include "symbols/range_index.hpp"

namespace sprof {
namespace {

template <typename Item, typename Predicate>
void move_matching(std::vector<Item>& from, std::vector<Item>& to, Predicate matches) {
  const auto first = std::stable_partition(from.begin(), from.end(), std::not_fn(matches));
  to.insert(to.end(), first, from.end());
  from.erase(first, from.end());
}

std::vector<std::string> names_besides(const std::string& own, std::vector<std::string> names) {
  const auto is_own = [&](const auto& name) { return readable_name(name) == readable_name(own); };
  std::erase_if(names, is_own);
  return names;
}

}  // namespace

void separate_folded_code(LineTable& table, const std::map<ElfAddress, FoldedCode>& folds,
                          const std::map<ElfAddress, ElfRange>& by_linker, Binary& binary) {
  if (folds.empty()) return;
  RangeIndex<const FoldedCode*> code;
  for (const auto& [start, fold] : folds) {
    for (const ElfRange thunk : fold.thunks) code.add(thunk, &fold);
    if (fold.is_one_line) continue;
    const FunctionSymbol* symbol = binary.function_at(start);
    if (by_linker.contains(start)) code.add(by_linker.at(start), &fold);
    if (symbol != nullptr) code.add(symbol->range, &fold);
  }
  code.seal();

  // gcc folds before it inlines, so there every copy of the function stands for its twins too.
  std::set<std::pair<uint32_t, uint32_t>> folded_lines;
  for (LineTable::Function& function : table.functions) {
    const auto fold = function.is_inlined ? folds.end() : folds.find(function.entry);
    if (fold == folds.end()) continue;
    if (fold->second.is_one_line) {
      function.twins = names_besides(function.name, fold->second.names);
      continue;
    }
    if (by_linker.contains(function.entry)) continue;
    folded_lines.emplace(function.file, function.start_line);
  }
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> last_lines;
  for (const LineTable::Function& function : table.functions) {
    if (!folded_lines.contains({function.file, function.start_line})) continue;
    uint32_t& last = last_lines[{function.file, function.start_line}];
    last = std::max(last, function.end_line);
  }
  const auto is_folded = [&](ElfAddress address, uint32_t file, uint32_t line) {
    if (code.find(address) != nullptr) return true;
    auto span = last_lines.upper_bound({file, line});
    return span != last_lines.begin() && (--span)->first.first == file && line <= span->second;
  };
  move_matching(table.statements, table.folded_statements, [&](const LineTable::Statement& each) {
    return is_folded(each.range.start, each.file, each.line);
  });
  move_matching(table.functions, table.folded_functions, [&](const LineTable::Function& each) {
    return is_folded(each.entry, each.file, each.start_line);
  });
  // Only those that concern a wanted file.
  std::set<const FoldedCode*> concerned;
  for (const LineTable::Statement& statement : table.folded_statements) {
    if (const auto* fold = code.find(statement.range.start)) concerned.insert(*fold);
  }
  for (const auto& [start, fold] : folds) {
    if (!fold.is_one_line && concerned.contains(&fold)) table.folds.push_back(fold.names);
  }
}

}  // namespace sprof
