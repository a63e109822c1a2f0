#pragma once

#include <sys/types.h>

#include <future>
#include <string>
#include <vector>

#include "symbols/binary.hpp"

namespace sprof {

// Reads a file's functions on a thread of its own, through a Binary of its own, since no Binary is
// thread-safe.
class FunctionsAhead {
 public:
  FunctionsAhead(const std::string& path, const std::string& build_id, const DebugSearch& search);

  bool is_ready() const;

  // Empty if the path now names another build, and in a forked child, where the thread is missing.
  std::vector<FunctionSymbol> take();

 private:
  pid_t owner_;
  std::future<std::vector<FunctionSymbol>> functions_;
};

}  // namespace sprof
