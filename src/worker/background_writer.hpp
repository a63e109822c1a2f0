#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>

#include "base/file_descriptor.hpp"
#include "base/result.hpp"
#include "os/event_loop.hpp"

namespace sprof {

// Runs slow jobs in order, each in a forked child, so that no thread of the target waits in a
// ptrace stop while we read debug data or write to a slow disk.
//
// If a child cannot be started, dies or hangs, that is reported as a failure, which ends the
// recording. Its job and those behind it are then done by finish_all(), in this process.
class BackgroundWriter {
 public:
  struct Job {
    std::function<void()> work;
    std::function<void(const Result<>&)> when_done;  // In this process.
  };

  explicit BackgroundWriter(EventLoop& loop) : source_(loop, [this] { check_child(); }) {}

  size_t backlog() const { return jobs_.size(); }
  void add(Job job);
  void finish_all();

 private:
  void start_child();
  void check_child();
  bool child_hangs();
  void finish_job(const Result<>& outcome);

  EventLoop::Source source_;
  std::deque<Job> jobs_;  // The first is the child's, while there is a `result_`.
  FileDescriptor result_;
  pid_t child_ = 0;
  nanoseconds child_cpu_{};
  Instant child_last_ran_;
};

}  // namespace sprof
