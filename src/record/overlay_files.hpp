#pragma once

#include <optional>

#include "os/procfs.hpp"

namespace sprof {

// perf describes a file on overlayfs as it is in its layer: by the layer's device and inode, and
// from Linux 6.7 to 6.17 by a path that starts at the layer. This gives `mapping` with the path and
// inode that the process sees; nothing unless it is surely the same file.
std::optional<Mapping> as_seen_through_overlay(pid_t tid, const Mapping& mapping);

}  // namespace sprof
