#pragma once

#include <vector>

#include "formats/gcov/gcov_records.hpp"

namespace sprof {

// The counters of a gcda file.
struct GcovData {
  struct Function {
    GcovFunctionId id;
    std::vector<uint64_t> counters;  // One for each arc that is off the spanning tree.
    bool is_present = true;          // False where the linker kept another object's copy.
  };

  GcovVersion version;
  uint32_t stamp = 0;
  uint32_t checksum = 0;
  uint32_t runs = 0;
  uint32_t sum_of_maxima = 0;
  std::vector<Function> functions;
  bool has_leftovers = false;  // Bytes after the end mark, which gcov ignores.
};

// A runtime merges only with its own exact layout; tools can be given one that they all read.
enum class GcdaAudience { Runtime, Tools };

GcovData read_gcda(std::string_view bytes);  // Damage is an Error.
std::string write_gcda(const GcovData& data, GcdaAudience audience);

// As a runtime merges with its file. Counters of another build are an Error.
GcovData add_gcov_data(GcovData sum, const GcovData& old);

}  // namespace sprof
