// The numbers that allocator_templates.S and allocator_call.hpp must agree on.
#pragma once

#define HEAP_LINE_SIZE 64  // One thread's countdowns: one for each class of sizes.
#define HEAP_LINE_BITS 12
#define HEAP_STACK_SHIFT 16  // Stack pointers that differ above this bit pick different lines.

#define HEAP_BUCKET_SHIFT 5  // A bucket holds eight 32-bit tags of sampled blocks.
#define HEAP_BUCKET_BITS 16
#define HEAP_BLOCK_SHIFT 3

#define HEAP_MAPPING_SIZE 16
#define HEAP_MAPPING_COUNT 4092

#define HEAP_COUNTDOWNS 0
#define HEAP_IS_PAUSED (HEAP_LINE_SIZE << HEAP_LINE_BITS)
#define HEAP_MAPPINGS (HEAP_IS_PAUSED + HEAP_LINE_SIZE)
#define HEAP_BUCKET_STATES (HEAP_MAPPINGS + HEAP_MAPPING_SIZE * HEAP_MAPPING_COUNT)
#define HEAP_BUCKETS (HEAP_BUCKET_STATES + (1 << HEAP_BUCKET_BITS))
