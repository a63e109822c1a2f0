#pragma once

#include <cstdint>

#include "profile/profile.hpp"

namespace sprof {

// What some set of samples adds up to.
struct Cost {
  int64_t weight = 0;   // See Profile::weight_of.
  int64_t waiting = 0;  // The part of `weight` spent asleep.
  uint64_t samples = 0;
  int64_t runnable = 0;  // The part of `weight` spent waiting for a CPU.
  int64_t kernel = 0;    // The part of `weight` sampled in the kernel.
  double variance = 0;   // Of `weight`, if the measure is an estimate.

  Cost& operator+=(const Cost& other) {
    weight += other.weight;
    waiting += other.waiting;
    samples += other.samples;
    runnable += other.runnable;
    kernel += other.kernel;
    variance += other.variance;
    return *this;
  }
  int64_t on_cpu() const { return weight - waiting - runnable; }
  bool empty() const { return weight == 0 && samples == 0; }
};

Cost cost_of(const Profile& profile, const Sample& sample);
Cost cost_of(ThreadState state, const Value& value);
int64_t standard_error(const Cost& cost);  // Zero unless the measure is an estimate.

// What the threads were doing in a gap, as far as is known.
ThreadState state_of(const Gap& gap);

// The figures that say how far a profile can be trusted.
struct Totals {
  Cost sampled;
  int64_t unsampled = 0;      // The gaps.
  int64_t in_cut_stacks = 0;  // A part of the sampled weight.
  uint64_t whole_stacks = 0;  // A number of samples.
  uint64_t calls = 0;

  int64_t weight() const { return sampled.weight + unsampled; }  // What 100% stands for.
};

Totals totals_of(const Profile& profile);

// Refuses a profile whose sums, or their sum with another such profile, could overflow.
void check_sums_fit(const Profile& profile);

}  // namespace sprof
