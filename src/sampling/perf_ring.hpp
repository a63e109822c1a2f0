#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <memory>
#include <string_view>
#include <vector>

#include "base/file_descriptor.hpp"

namespace sprof {

// A software event with the settings that all of ours share. Callers fill in the rest.
perf_event_attr software_event(uint64_t kind);

// Fails with errno set: with EMFILE already when it would take a descriptor that others need.
FileDescriptor open_event(const perf_event_attr& attributes, pid_t tid, int cpu);

// The buffer into which all our events on one CPU write.
class PerfRing {
 public:
  // Null, with errno set, if the kernel refuses. `size` is a power of two.
  static std::unique_ptr<PerfRing> create(int cpu, size_t size, size_t watermark);
  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;
  ~PerfRing();

  int cpu() const { return cpu_; }
  int descriptor() const { return owner_.get(); }
  size_t pinned_bytes() const;

  // Whether nothing has been written since the last call, and nothing is left to read.
  bool has_been_idle();

  // The oldest record, header included, or nothing. It stays valid until pop().
  std::string_view front();
  void pop();

 private:
  PerfRing(int cpu, FileDescriptor owner, void* mapping, size_t size);

  int cpu_;
  FileDescriptor owner_;
  perf_event_mmap_page* control_;
  size_t size_;
  uint64_t head_at_last_poll_ = UINT64_MAX;
  std::string_view front_;
  std::vector<char> unwrapped_;
};

}  // namespace sprof
