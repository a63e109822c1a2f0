#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "symbols/binary.hpp"

namespace sprof {

// Reads a file's functions on a thread of its own, through a Binary of its own, since no Binary is
// thread-safe. A fork waits for all such threads: its child would inherit the locks that they hold
// in the libraries.
class FunctionsAhead {
 public:
  FunctionsAhead(const std::string& path, const std::string& build_id, const DebugSearch& search);

  static bool would_delay_fork();
  bool is_ready() const;

  // Empty if the path now names another build, or anything failed, such as starting the thread.
  std::vector<FunctionSymbol> take();

 private:
  std::shared_ptr<std::optional<std::vector<FunctionSymbol>>> functions_;  // Set when ready.
};

}  // namespace sprof
