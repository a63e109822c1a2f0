#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "os/target_memory.hpp"
#include "unwind/code_map.hpp"

// The counters that `--coverage` compiled into a running process. They are found and taken from
// outside: calling the runtime's own dump could deadlock in malloc, in the target.
namespace sprof {

// What the runtime would write to one gcda file.
struct CountedObject {
  struct Function {
    uint32_t number = 0;
    uint32_t line_checksum = 0;
    uint32_t graph_checksum = 0;
    bool is_present = true;  // False where the linker kept another object's copy.
    RuntimeAddress address;
    std::vector<uint64_t> counters;
  };

  std::string path;
  uint32_t version = 0;
  uint32_t stamp = 0;
  uint32_t checksum = 0;
  bool is_from_clang = false;
  std::vector<Function> functions;

  // The runtime counts a run unless this bit is set.
  RuntimeAddress run_flag;
  uint8_t run_flag_bit = 0;
  bool is_new_run = false;
};

// With counters of the right number, all zero. A layout that we do not know is an Error.
std::vector<CountedObject> find_counted_objects(const CodeMap& code, const TargetMemory& memory);

// Stops the process between two increments, reads the counters into `objects`, and lets it go on.
// Meanwhile it calls `save` for each object, and then zeroes what was saved. Returns how many
// counters had to be left alone because a thread kept them in registers.
// `code` and `memory` are those in which the objects were found.
size_t take_counters(pid_t pid, const CodeMap& code, const TargetMemory& memory,
                     std::vector<CountedObject>& objects,
                     const std::function<void(size_t index)>& save);

}  // namespace sprof
