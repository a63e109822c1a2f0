#pragma once

#include <sys/stat.h>

#include <chrono>
#include <optional>

#include "tracer/thread.hpp"

namespace sprof {

class RemoteCalls;

struct SocketFacts {
  bool is_stream = false;
  bool has_error = false;
  bool is_hung_up = false;
  std::optional<std::chrono::nanoseconds> receive_timeout;
  std::optional<std::chrono::nanoseconds> send_timeout;
};

struct FileFacts {
  mode_t type = 0;
  dev_t device = 0;
  bool is_blocking = false;
  SocketFacts socket;
};

// /proc is closed for a process that is not dumpable, and containers refuse pidfd_getfd. Whoever
// looks at a call leaves the question here; the thread itself can then be made to answer it.
struct FileInquiry {
  std::optional<int> unanswered;  // The descriptor.
  std::optional<FileFacts> answer;
};

std::optional<FileFacts> ask_thread_about_file(RemoteCalls& calls, const Thread& thread,
                                               int descriptor);

// Zero for a closed descriptor, and empty if there is no telling.
std::optional<ino_t> inode_of(const Thread& thread, uint64_t descriptor);

// What one of a stopped thread's descriptors refers to. Where that cannot be told, it passes for a
// blocking socket that is no stream: sending more to that, and reading no more, are always safe.
class TargetFile {
 public:
  TargetFile(const Thread& thread, uint64_t descriptor, FileInquiry& inquiry);

  bool is_socket() const { return S_ISSOCK(type_); }
  bool is_known_socket() const { return is_socket() && !is_hidden_; }
  bool is_pipe() const { return S_ISFIFO(type_); }
  bool is_terminal() const;
  bool is_endless_device() const;  // /dev/zero and its kin, which fill any buffer.
  bool is_blocking() const;
  SocketFacts socket() const;

 private:
  FileDescriptor borrow() const;

  const Thread& thread_;
  int descriptor_;
  FileInquiry& inquiry_;
  mode_t type_ = 0;
  dev_t device_ = 0;
  bool is_hidden_ = false;
};

}  // namespace sprof
