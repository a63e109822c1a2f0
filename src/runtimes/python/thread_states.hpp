#pragma once

#include <sys/types.h>

#include <unordered_map>
#include <vector>

#include "runtimes/python/frame_chain.hpp"

namespace sprof {

// Finds each thread's PyThreadState in one process. Ids do not suffice: 3.10 keeps no thread id,
// and later ones are stale after a fork and differ in a container. But if a thread runs Python
// code, then its anchor is the nearest above its stack pointer, which a walk of its stack confirms.
class ThreadStates {
 public:
  struct Match {
    uint64_t state = 0;
    uint64_t pthread = 0;
    bool is_sure = false;  // It has the thread's id, or was confirmed earlier.
  };

  ThreadStates(const PythonLayout& layout, RuntimeAddress runtime)
      : layout_(layout), runtime_(runtime.value) {}

  std::optional<Match> recall(HeapReader& heap, pid_t tid) const;
  std::optional<Match> search(HeapReader& heap, pid_t tid, RuntimeAddress sp) const;
  void confirm(pid_t tid, const Match& match) {
    confirmed_[tid] = {match.state, match.pthread, true};
  }
  void forget(pid_t tid) { confirmed_.erase(tid); }

  void look_for_new_interpreters(HeapReader& heap);
  bool is_part_of_gil(RuntimeAddress address) const;

 private:
  std::vector<uint64_t> interpreters(HeapReader& heap) const;

  PythonLayout layout_;
  uint64_t runtime_;
  std::unordered_map<pid_t, Match> confirmed_;
  std::vector<uint64_t> gils_;  // One for each interpreter.
  uint64_t looks_ = 0;
};

}  // namespace sprof
