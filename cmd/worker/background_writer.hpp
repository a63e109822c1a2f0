#pragma once

#include <deque>
#include <functional>
#include <string>

#include "base/file_descriptor.hpp"
#include "tracer/event_loop.hpp"

namespace sprof {

// Runs slow jobs in order, each in a forked child, so that no thread of the target waits in a
// ptrace stop while we read debug data or write to a slow disk.
class BackgroundWriter {
 public:
  struct Job {
    std::function<void()> work;
    std::function<void(const std::string& error)> when_done;  // In this process; empty on success.
  };

  explicit BackgroundWriter(EventLoop& loop) : source_(loop, [this] { finish_job(); }) {}

  size_t backlog() const { return jobs_.size(); }
  void add(Job job);
  void finish_all();

 private:
  void start_job();
  void finish_job();

  EventLoop::Source source_;
  std::deque<Job> jobs_;  // The first is running.
  FileDescriptor result_;
};

}  // namespace sprof
