// Code in a header, for the coverage tests.
#pragma once

static inline int clamp(int value, int low, int high) {
  if (value < low) return low;
  if (value > high) return high;
  return value;
}
