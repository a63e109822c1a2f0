#pragma once

#include <sys/types.h>

#include "worker/channel.hpp"

namespace sprof {

// A signal for sprof alone is meant for the target, and is passed on. One for the whole process
// group has reached the target already, and many programs take a second as an order to quit at
// once. The two look alike, so an idle process stands in the group to tell them apart.
class GroupSignalMonitor {
 public:
  static constexpr const char* kName = "signal-monitor";

  // With every signal blocked. The monitor does not keep `worker_channel` open.
  explicit GroupSignalMonitor(int worker_channel);

  bool also_received(int signal) const;
  void stop() const;

 private:
  Channel channel_;
  pid_t pid_ = 0;
};

}  // namespace sprof
