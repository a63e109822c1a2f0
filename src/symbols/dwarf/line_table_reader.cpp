#include "symbols/dwarf/line_table_reader.hpp"

#include <dwarf.h>

#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "symbols/dwarf/line_folding.hpp"
#include "symbols/names.hpp"

namespace sprof {
namespace {

class LineTableReader {
 public:
  LineTableReader(Binary& binary, const SourceFilter& is_wanted)
      : binary_(binary), is_wanted_(is_wanted) {}

  void add(DebugUnit& unit) {
    unit_ = &unit;
    functions_.clear();
    unit_files_.clear();
    unit_names_.clear();
    namesakes_.clear();
    compiler_ = unit.compiler();
    // Link-time optimisation deals the functions of one file out among its units.
    if (!std::exchange(is_linkers_unit_, compiler_.starts_with("GNU GIMPLE")) ||
        !is_linkers_unit_) {
      files_.clear();
    }
    for (const LineSequence& sequence : unit.lines().sequences) {
      const Origin origin{unit.file_numbered(sequence.rows[0].file), sequence.rows[0].line};
      // Every unit that uses an inline function may describe the one copy that was kept.
      const auto [first, is_new] = sequences_.try_emplace(sequence.range.start, origin);
      if (is_new) {
        add(sequence);
      } else if (!origin.is_same_as(first->second)) {
        add_folded(sequence);
      }
    }
  }

  // In optimised templates gcc marks no statements at all, so there every row has to serve.
  LineTable finish() {
    for (const auto& [function, row] : unmarked_rows_) {
      if (!marked_functions_.contains(function)) table_.statements.push_back(row);
    }
    set_folded_code_apart();
    std::stable_sort(table_.statements.begin(), table_.statements.end(),
                     [](const auto& a, const auto& b) { return a.range.start < b.range.start; });
    return std::move(table_);
  }

 private:
  using Index = std::optional<uint32_t>;              // Nothing for what is left out.
  using FunctionKey = std::pair<uint32_t, uint32_t>;  // Its file and first line.

  // Where a sequence begins in the source.
  struct Origin {
    std::string path;
    uint32_t line = 0;

    bool is_same_as(const Origin& other) const {
      std::error_code error;
      return line == other.line &&
             (path == other.path || std::filesystem::equivalent(path, other.path, error));
    }
  };

  bool is_wanted(const std::string& path) {
    const auto [entry, is_new] = wanted_.try_emplace(path);
    if (is_new) entry->second = !path.empty() && !path.ends_with('>') && is_wanted_(path);
    return entry->second;
  }

  Index file_named(const std::string& path) {
    const auto [entry, is_new] = files_.try_emplace(path);
    if (is_new && is_wanted(path)) {
      const LineProgram& program = unit_->lines();
      const auto number = static_cast<size_t>(
          std::find(program.files.begin(), program.files.end(), path) - program.files.begin());
      entry->second = table_.files.size();
      table_.files.push_back(
          {path, compiler_, number < program.digests.size() ? program.digests[number] : 0});
    }
    return entry->second;
  }

  Index file_numbered(uint32_t number) {
    const auto [entry, is_new] = unit_files_.try_emplace(number);
    if (is_new) entry->second = file_named(unit_->file_numbered(number));
    return entry->second;
  }

  // A row that begins no statement still belongs to the one before, if that is on the same line.
  void add(const LineSequence& sequence) {
    const LineRow* statement = nullptr;
    for (const LineRow& row : sequence.rows) {
      if (row.is_statement != 0) statement = &row;
      const bool is_marked =
          statement != nullptr && row.line == statement->line && row.file == statement->file;
      if (row.line == 0 || !sequence.range.contains(row.address)) continue;
      const ElfAddress end = &row == &sequence.rows.back() ? sequence.range.end : (&row)[1].address;
      if (const Index file = file_numbered(row.file)) {
        add({{row.address, end}, *file, row.line}, is_marked);
      }
    }
  }

  // A linker that folds two functions gives the lines of both the same addresses.
  void add_folded(const LineSequence& sequence) {
    linker_folds_[sequence.range.start] = sequence.range;
    for (const LineRow& row : sequence.rows) {
      const Index file = row.line != 0 ? file_numbered(row.file) : std::nullopt;
      if (file) table_.folded_statements.push_back({sequence.range, *file, row.line});
    }
  }

  void add(LineTable::Statement statement, bool is_marked) {
    const std::vector<DebugUnit::Scope*> scopes = unit_->scopes_at(statement.range.start);
    if (!scopes.empty() && is_compilers_own(*scopes.back())) return;
    for (size_t depth = scopes.size(); depth-- > 0;) {
      const auto [known, is_new] = functions_.try_emplace(scopes[depth]);
      if (is_new) known->second = add_function(scopes, depth, statement);
      if (!known->second) continue;
      LineTable::Function& function = table_.functions[*known->second];
      if (function.file != statement.file || function.start_line > statement.line) continue;
      function.end_line = std::max(function.end_line, statement.line);
      // gcov puts the prologue on the line of the function's name, not of its brace.
      if (is_new && !function.is_inlined && statement.range.start == function.entry) {
        statement.line = function.start_line;
      }
      const FunctionKey key{function.file, function.start_line};
      if (!is_marked) unmarked_rows_.emplace_back(key, statement);
      if (is_marked && statement.line != function.start_line) marked_functions_.insert(key);
      break;
    }
    if (is_marked) table_.statements.push_back(statement);
  }

  // gcc calls the body of a lambda artificial too.
  bool is_compilers_own(DebugUnit::Scope& scope) {
    if (dwarf_hasattr_integrate(&scope.entry, DW_AT_artificial) == 0) return false;
    const char* name = dwarf_diename(&scope.entry);
    return name == nullptr || !std::string_view(name).starts_with("operator()");
  }

  Index add_function(const std::vector<DebugUnit::Scope*>& scopes, size_t depth,
                     const LineTable::Statement& first) {
    DebugUnit::Scope& scope = *scopes[depth];
    fold_finder_.add_unit_of(scope.entry);
    const SourceFrame& names = unit_->names_of(scope);
    const Index file = names.file.empty() ? Index(first.file) : file_named(names.file);
    if (!file || names.name.empty() || is_compilers_own(scope)) return std::nullopt;
    const uint32_t line = names.start_line != 0 ? names.start_line : first.line;
    LineTable::Function function{names.system_name,      *file,    line, line,
                                 unit_->entry_of(scope), depth > 0};
    if (function.is_inlined) {
      // gcc splits a function in two, and may then inline the second half into the first.
      if (unit_->names_of(*scopes[depth - 1]).system_name == function.name) function.entry = {};
    } else if (const FunctionSymbol* symbol = binary_.function_at(function.entry)) {
      if (!symbol->is_unnamed) function.name = without_clone_suffix(symbol->name);
      if (symbol->name.find(".part.") != std::string::npos) function.entry = {};
    }
    function.name = name_for_all_copies(scope, function);
    table_.functions.push_back(std::move(function));
    return table_.functions.size() - 1;
  }

  // An inlined copy is named by the debug data and another by its symbol, and a constructor has
  // several symbols. The first name that is seen serves for all.
  std::string name_for_all_copies(DebugUnit::Scope& scope, const LineTable::Function& function) {
    Dwarf_Attribute name;
    if (dwarf_attr_integrate(&scope.entry, DW_AT_name, &name) == nullptr) return function.name;
    const auto [known, is_new] = unit_names_.try_emplace(name.valp);
    if (!is_new) return known->second;
    const bool is_public = dwarf_hasattr_integrate(&scope.entry, DW_AT_linkage_name) != 0;
    const char* plain = dwarf_formstring(&name);
    std::string key =
        fmt::format("{}:{}:{}", file_name(table_.files[function.file].path), function.start_line,
                    is_public || plain == nullptr ? unit_->names_of(scope).name : plain);
    // Nothing but their order tells apart the lambdas of one line, or the like.
    if (!is_public) key += fmt::format(":{}", namesakes_[key]++);
    return known->second = names_.try_emplace(key, function.name).first->second;
  }

  void set_folded_code_apart() {
    std::map<ElfAddress, FoldedCode> folds = fold_finder_.find(binary_);
    for (const LineTable::Function& function : table_.functions) {
      const FunctionSymbol* kept =
          function.is_inlined ? nullptr : binary_.function_at(function.entry);
      if (kept == nullptr || folds.contains(kept->range.start)) continue;
      std::vector<std::string> names = binary_.discarded_twins(*kept);
      if (names.empty()) continue;
      names.emplace_back(kept->name);
      folds[kept->range.start].names = std::move(names);
      linker_folds_[kept->range.start] = kept->range;
    }
    for (const auto& [start, range] : linker_folds_) {
      FoldedCode& fold = folds[start];
      fold.is_one_line = false;
      const FunctionSymbol* symbol = binary_.function_at(start);
      if (fold.names.empty() && symbol != nullptr) fold.names.push_back(symbol->name);
    }
    separate_folded_code(table_, folds, linker_folds_, binary_);
    for (Dwarf_Die& entry : fold_finder_.vanished()) {
      const char* path = dwarf_decl_file(&entry);
      const char* name = dwarf_diename(&entry);
      if (path != nullptr && name != nullptr && is_wanted(path)) {
        table_.vanished_functions.emplace_back(name);
      }
    }
    std::sort(table_.vanished_functions.begin(), table_.vanished_functions.end());
  }

  Binary& binary_;
  const SourceFilter& is_wanted_;
  LineTable table_;
  FoldFinder fold_finder_;
  std::map<ElfAddress, ElfRange> linker_folds_;
  std::unordered_map<std::string, bool> wanted_;
  std::unordered_map<std::string, std::string> names_;
  std::unordered_map<ElfAddress, Origin> sequences_;
  std::set<FunctionKey> marked_functions_;
  std::vector<std::pair<FunctionKey, LineTable::Statement>> unmarked_rows_;

  // Of the unit that is being read.
  DebugUnit* unit_ = nullptr;
  std::string compiler_;
  bool is_linkers_unit_ = false;
  std::unordered_map<std::string, Index> files_;
  std::unordered_map<const void*, std::string> unit_names_;  // By declaration.
  std::unordered_map<std::string, unsigned> namesakes_;
  std::unordered_map<uint32_t, Index> unit_files_;
  std::unordered_map<const DebugUnit::Scope*, Index> functions_;
};

}  // namespace

LineTable read_line_table(DebugInfo& info, Binary& binary, const SourceFilter& is_wanted) {
  LineTableReader reader(binary, is_wanted);
  info.for_each_unit([&](DebugUnit& unit) { reader.add(unit); });
  return reader.finish();
}

}  // namespace sprof
