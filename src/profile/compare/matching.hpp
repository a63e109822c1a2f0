#pragma once

#include <string>
#include <vector>

#include "profile/call_graph.hpp"

namespace sprof {

// Which functions of two profiles are the same, though the builds, the inlining or the versions of
// sprof that wrote them differ.
struct FunctionMatching {
  FunctionMatching(const CallGraph& before, const CallGraph& after);

  struct Names {
    std::string name;        // To show. It fits all of the function's nodes.
    std::string plain_name;  // What JSON calls it.
  };

  std::vector<Names> functions;
  std::vector<FrameTree::Key> of_before;  // By node: an index into `functions`.
  std::vector<FrameTree::Key> of_after;
};

}  // namespace sprof
