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
  };

  std::vector<std::string> files;
  std::vector<std::string> compilers;  // Of each file: DW_AT_producer, with gcc's options.
  std::vector<Statement> statements;   // By address.
  std::vector<Function> functions;
};

using SourceFilter = std::function<bool(const std::string& path)>;

}  // namespace sprof
