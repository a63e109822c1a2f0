#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/address.hpp"

namespace sprof {

// Where the statements of a module's source files are. Files are indexes into `files`.
struct LineTable {
  struct Statement {
    ElfRange range;  // Empty where optimisation left the statement no instruction of its own.
    uint32_t file = 0;
    uint32_t line = 0;
  };

  // One copy of a function's code: a template or an inline function may have many.
  struct Function {
    std::string name;  // As linked.
    uint32_t file = 0;
    uint32_t start_line = 0;
    uint32_t end_line = 0;
    ElfAddress entry;  // Zero for a piece split off the function, which no call enters first.
    bool is_inlined = false;
    std::vector<std::string> twins;  // Others that start on its line, and have the same code.
  };

  // A file as one compilation unit saw it. Whether two are the same takes more than their paths.
  struct File {
    std::string path;
    std::string compiler;  // DW_AT_producer, with gcc's options.
    uint64_t digest = 0;   // Of its text; zero if the compiler gave none.
  };

  std::vector<File> files;
  std::vector<Statement> statements;  // By address.
  std::vector<Function> functions;

  // What a compiler or linker folded together with other lines, so that its code proves nothing.
  std::vector<Statement> folded_statements;
  std::vector<Function> folded_functions;
  std::vector<std::vector<std::string>> folds;  // The names of the functions in each.
  std::vector<std::string> vanished_functions;  // Folded, perhaps, but into what is not known.
};

using SourceFilter = std::function<bool(const std::string& path)>;

}  // namespace sprof
