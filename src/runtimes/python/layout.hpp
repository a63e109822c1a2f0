#pragma once

#include <cstdint>
#include <span>

#include "base/result.hpp"

namespace sprof {

// Where one version of CPython for x86-64 keeps what we read: each offset is named after its
// structure and member. Those that a version lacks are zero.
struct PythonLayout {
  unsigned minor_version = 0;

  uint32_t runtime_interpreters = 0;
  uint32_t runtime_gil = 0;  // Up to 3.11, the one GIL itself.
  uint32_t interpreter_next = 0;
  uint32_t interpreter_threads = 0;
  uint32_t interpreter_gil = 0;  // From 3.12, a pointer.
  uint32_t thread_next = 0;
  uint32_t thread_pthread = 0;
  uint32_t thread_tid = 0;    // From 3.11; as the process's own namespace has it.
  uint32_t thread_frame = 0;  // In 3.11 and 3.12 the cframe has it instead.
  uint32_t thread_cframe = 0;
  uint32_t cframe_previous = 0;
  uint32_t cframe_frame = 0;
  uint32_t frame_previous = 0;
  uint32_t frame_code = 0;
  uint32_t frame_instruction = 0;  // A pointer; in 3.10, an index.
  uint32_t frame_owner = 0;
  uint32_t code_file = 0;
  uint32_t code_name = 0;
  uint32_t code_line_table = 0;
  uint32_t code_first_line = 0;
  uint32_t code_bytecode = 0;
  uint32_t object_type = 0;
  uint32_t object_size = 0;
  uint32_t type_name = 0;
  uint32_t bytes_data = 0;
  uint32_t string_length = 0;
  uint32_t string_state = 0;

  uint32_t ascii_header_size = 0;
  uint32_t compact_header_size = 0;
  uint32_t gil_size = 0;
};

bool is_known_python_version(unsigned minor);

// From 3.13, _PyRuntime starts with a table of offsets, which this tells by its first bytes.
bool has_offset_table(std::span<const uint8_t> runtime);
Result<PythonLayout> layout_from_offset_table(std::span<const uint8_t> runtime);

// For versions without such a table.
Result<PythonLayout> layout_of_version(unsigned major, unsigned minor);

}  // namespace sprof
