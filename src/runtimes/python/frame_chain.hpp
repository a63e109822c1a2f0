#pragma once

#include <vector>

#include "runtimes/python/heap_reader.hpp"
#include "runtimes/python/layout.hpp"

namespace sprof {

constexpr size_t kMostPythonFrames = 4096;

// A Python frame as it was copied, or the place of some that could not be.
struct RawPythonFrame {
  uint64_t address = 0;  // Zero for such a gap.
  uint64_t code = 0;
  uint64_t instruction = 0;  // Its index.

  // Each call of the evaluator links one of its local variables into the thread's state. That
  // address says which native frame runs this one, with no need of symbols. Zero if it is unknown.
  RuntimeAddress anchor;
};

// Replaces `frames` with those of a PyThreadState, innermost first.
void copy_python_frames(const PythonLayout& layout, HeapReader& heap, uint64_t thread_state,
                        std::vector<RawPythonFrame>& frames);

// The first one's anchor, found with less reading. For an idle thread it may be any address.
RuntimeAddress innermost_anchor(const PythonLayout& layout, HeapReader& heap,
                                uint64_t thread_state);

}  // namespace sprof
