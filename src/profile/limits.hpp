#pragma once

#include <cstddef>
#include <cstdint>

#include "base/error.hpp"

namespace sprof {

// What a profile from a file may hold. sprof-report(1) states these; together they bound memory.
constexpr size_t kMaxFileBytes = size_t{512} << 20;  // On disk, and again when decompressed.
constexpr size_t kMaxTextBytes = size_t{512} << 20;  // Names and labels, counting every use.
constexpr size_t kMaxTableEntries = 5'000'000;       // Of strings, functions, locations, threads.
constexpr size_t kMaxFrames = 50'000'000;            // In the tree of all stacks.
constexpr size_t kMaxMeasures = 256;
constexpr size_t kMaxValues = 50'000'000;           // Samples times added measures.
constexpr size_t kMaxTimelineEntries = 50'000'000;  // Events, calls and the like together.
constexpr int64_t kMaxTime = int64_t{1} << 59;      // In nanoseconds from the start: 18 years.
constexpr size_t kMaxInlineDepth = 1'000;
constexpr int64_t kMaxSum = (int64_t{1} << 62) - 1;  // Of any one measure.

inline void check_frame_count(size_t frames) {
  if (frames > kMaxFrames) throw Error("its call tree has more than {} frames", kMaxFrames);
}

inline void check_table_size(size_t entries, const char* what) {
  if (entries > kMaxTableEntries) throw Error("it has more than {} {}", kMaxTableEntries, what);
}

inline void check_text_size(size_t bytes) {
  if (bytes > kMaxTextBytes)
    throw Error("its names are over the limit of {} MiB", kMaxTextBytes >> 20);
}

// Added measures are those besides CPU and wall time.
inline void check_value_count(size_t samples, size_t added_measures) {
  if (samples * added_measures > kMaxValues) {
    throw Error("its samples have more than {} values", kMaxValues);
  }
}

inline void check_inline_depth(size_t depth) {
  if (depth > kMaxInlineDepth) {
    throw Error("it has more than {} inlined calls at one address", kMaxInlineDepth);
  }
}

}  // namespace sprof
