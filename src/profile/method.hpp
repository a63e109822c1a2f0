#pragma once

#include <cstdint>
#include <string_view>

// How a profile was taken. Mixed is a sum of profiles that differ.
namespace sprof {

// None: nothing was sampled, or another tool did it.
enum class SampleClock : uint8_t { None, Perf, Ptrace, Itimer, Mixed };

enum class StackMethod : uint8_t { Unknown, Cfi, FramePointer, Libunwind, LeafOnly, Mixed };

// The words of --clock and --unwind, and "mixed". The first of each enum has an empty name.
std::string_view name_of(SampleClock clock);
std::string_view name_of(StackMethod method);

// A name that is not known gives Mixed.
SampleClock clock_named(std::string_view name);
StackMethod stack_method_named(std::string_view name);

}  // namespace sprof
