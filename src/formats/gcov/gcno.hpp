#pragma once

#include <vector>

#include "formats/gcov/gcov_records.hpp"
#include "profile/coverage/coverage_flow.hpp"

namespace sprof {

// The flow graphs of a gcno file. Files are indexes into `files`.
struct GcovNotes {
  struct Arc {
    uint32_t from = 0;
    uint32_t to = 0;
    bool is_on_tree = false;  // It has no counter: its count follows from the others.
    bool is_fake = false;     // Stands for a call that does not return.
  };
  struct Function {
    GcovFunctionId id;
    std::string name;
    bool is_artificial = false;
    SourcePosition start;
    uint32_t end_line = 0;
    uint32_t block_count = 0;
    std::vector<Arc> arcs;                                  // Grouped by their source.
    std::map<uint32_t, std::vector<SourcePosition>> lines;  // By block.
  };

  // Block 0 is the entry.
  uint32_t exit_block(const Function& function) const {
    return version.is_at_least(4, 8) ? 1 : function.block_count - 1;
  }

  GcovVersion version;
  uint32_t stamp = 0;
  std::string directory;  // Of the compilation; empty in older layouts.
  std::vector<std::string> files;
  std::vector<Function> functions;
};

enum class GcnoLines { Read, Skip };  // They take most of the time.

GcovNotes read_gcno(std::string_view bytes, GcnoLines lines = GcnoLines::Read);  // Or an Error.
std::string write_gcno(const GcovNotes& notes);

}  // namespace sprof
