#pragma once

#include <cstdint>

#include "profile/measure.hpp"
#include "profile/stack_table.hpp"

namespace sprof {

using ThreadId = uint32_t;  // An index into Profile::threads, not the kernel's id.
using SampleId = uint32_t;  // An index into Profile::samples.
constexpr ThreadId kNoThread = UINT32_MAX;

enum class ThreadState : uint8_t {
  Running,
  InKernel,  // Running in the kernel, on behalf of the user's leaf. Not every clock can tell.
  Waiting,   // The leaf is a marker that names the system call.
  Runnable,  // Waiting for a CPU: wall time alone, and the leaf is Marker::WaitingForCpu.
};

// Every sample of one thread with one stack and state.
struct Sample {
  ThreadId thread = 0;
  StackId stack = kEmptyStack;
  ThreadState state = ThreadState::Running;
  ThreadId lock_holder = kNoThread;  // Who held the lock that it waited for, where that is known.
  Values values;
};

// Numbers the distinct rows of samples from zero, in the order they are first seen.
class SampleIndex {
 public:
  SampleId intern(const Sample& sample) {
    const uint32_t circumstances =
        (sample.lock_holder + 1) << 2 | static_cast<uint32_t>(sample.state);
    return rows_.intern(contexts_.intern(sample.thread, circumstances), sample.stack);
  }

 private:
  PairTable contexts_;
  PairTable rows_;
};

}  // namespace sprof
