#pragma once

#include "record/python/python_lines.hpp"
#include "runtimes/python/interpreter.hpp"
#include "runtimes/python/thread_states.hpp"
#include "sampling/clock.hpp"

namespace sprof {

// Joins the Python frames of one process's threads with their native stacks.
class PythonProcess {
 public:
  PythonProcess(const PythonInterpreter& interpreter, const CodeMapping& mapping,
                PythonLines& lines);

  bool is_at(const CodeMapping& mapping) const {
    return mapping.module == module_ && mapping.bias == bias_;
  }
  bool is_in(std::span<const Frame> frames) const;

  void copy_in_stop(const RawSample& sample);  // For a thread that is to run on before its walk.
  // Returns whether it read anything that counts on the thread not having moved.
  bool add_frames(const RawSample& sample, const Walk& walk, std::vector<Frame>& frames);
  void forget_thread(pid_t tid) { states_.forget(tid); }

 private:
  void copy(const RawSample& sample, bool may_search);
  bool may_be_in(const Snapshot& snapshot) const;
  bool is_own_copy(const RawSample& sample, const Walk& walk, std::span<const Frame> native);
  size_t likely_holder(std::span<const Frame> native, size_t from) const;
  bool is_entering_evaluator() const;
  std::optional<Frame> decode(HeapReader& heap, const RawPythonFrame& raw);
  void interleave(HeapReader& heap, std::vector<Frame>& frames);

  PythonInterpreter interpreter_;
  ModuleId module_;
  LoadBias bias_;
  RuntimeRange code_;
  PythonLines& lines_;
  ThreadStates states_;
  CodeObjects code_objects_;

  // The latest copy.
  std::pair<pid_t, Instant> copied_for_;
  std::optional<ThreadStates::Match> match_;
  std::vector<RawPythonFrame> raw_frames_;
  std::vector<Frame> native_;
};

}  // namespace sprof
