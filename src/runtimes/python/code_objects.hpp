#pragma once

#include <string>
#include <unordered_map>

#include "runtimes/python/heap_reader.hpp"
#include "runtimes/python/layout.hpp"

namespace sprof {

struct PythonFunction {
  std::string name;  // Qualified, from 3.11.
  std::string file;
  uint32_t first_line = 0;

  auto operator<=>(const PythonFunction&) const = default;
};

// The code objects of one process, by address. An object may be freed as soon as its thread runs
// again, and another may take its place. So one is read while the thread is stopped, until it has
// proved to stay; from then on it is enough to see afterwards that it is still the same.
class CodeObjects {
 public:
  struct Code {
    PythonFunction function;
    uint64_t line_table_address = 0;
    uint64_t instructions = 0;  // Not known in 3.10.

    bool operator==(const Code&) const = default;
  };
  struct Known {
    std::optional<Code> code;  // Nothing if what is there is no sound code object.
    std::string line_table;
    std::unordered_map<uint64_t, uint64_t> labels;  // The caller's own, by instruction.
    uint64_t checked_in = 0;                        // The number of a sample.
    unsigned sightings = 0;
    bool has_changed = false;
  };

  explicit CodeObjects(const PythonLayout& layout) : layout_(layout) {}

  void start_sample();
  void read_in_stop(HeapReader& heap, uint64_t address);
  // For an address given to read_in_stop(). Null unless it is sure to be what the thread ran.
  Known* confirm(HeapReader& heap, uint64_t address);

 private:
  std::optional<Code> read_code(HeapReader& heap, uint64_t address);
  std::optional<std::string> read_string(HeapReader& heap, uint64_t address);
  std::optional<std::string> read_bytes(HeapReader& heap, uint64_t address);
  bool has_type(HeapReader& heap, uint64_t object, std::string_view name,
                uint64_t& known_type) const;

  PythonLayout layout_;
  std::unordered_map<uint64_t, Known> known_;
  size_t bytes_ = 0;  // Roughly, of all that has been put in `known_`.
  uint64_t sample_ = 0;
  uint64_t code_type_ = 0;
  uint64_t string_type_ = 0;
  uint64_t bytes_type_ = 0;
};

}  // namespace sprof
