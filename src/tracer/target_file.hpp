#pragma once

#include <sys/stat.h>

#include <optional>

#include "tracer/event_loop.hpp"
#include "tracer/thread.hpp"

namespace sprof {

// What one of a stopped thread's descriptors refers to.
class TargetFile {
 public:
  TargetFile(const Thread& thread, uint64_t descriptor);

  bool is_socket() const { return S_ISSOCK(status_.st_mode); }
  bool is_pipe() const { return S_ISFIFO(status_.st_mode); }
  bool is_terminal() const;
  bool is_endless_device() const;  // /dev/zero and its kin, which fill any buffer.
  bool is_blocking() const;
  bool is_stream_socket() const;
  bool has_socket_error() const;
  std::optional<nanoseconds> socket_timeout(bool for_sending) const;

 private:
  FileDescriptor borrow() const;
  bool read_socket_option(int option, std::span<uint8_t> value) const;

  const Thread& thread_;
  int descriptor_;
  struct stat status_ {};
};

}  // namespace sprof
