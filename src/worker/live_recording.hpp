#pragma once

#include <optional>

#include "profile/profile.hpp"
#include "worker/front_end.hpp"

namespace sprof {

// An attach that writes no files, and gives its profile on request. It detaches when this object,
// or the process that holds it, ends.
class LiveRecording {
 public:
  // Returns once it is recording. If it cannot, the cause is on stderr, and next() gives nothing.
  LiveRecording(RecordOptions options, pid_t pid);
  LiveRecording(const LiveRecording&) = delete;
  LiveRecording& operator=(const LiveRecording&) = delete;
  ~LiveRecording();

  // What happened since the last call, with function names but no lines; nothing once it has ended.
  std::optional<Profile> next();

  int finish();  // Detaches, and gives an exit status.

 private:
  FileDescriptor exchange_;
  WorkerProcess worker_;
  std::optional<int> status_;
};

}  // namespace sprof
