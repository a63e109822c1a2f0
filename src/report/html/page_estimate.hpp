#pragma once

#include <utility>
#include <vector>

#include "report/html/page_frames.hpp"

namespace sprof {

// For a measure without stacks: the totals that gprof would share out by calls. The page cannot
// work these out again, so it gets them ready made.
class PageEstimate {
 public:
  // Adds its stacks to the frames, which must outlive it.
  PageEstimate(const PageRun& run, MeasureId measure, PageFrames& frames);

  Json json() const;  // After PageFrames::order_nodes().

 private:
  void take_figures(const PageRun& run, const CallGraph& graph, PageFrames& frames);

  const PageFrames& frames_;
  std::vector<std::pair<uint32_t, int64_t>> stacks_;
  Json totals_ = Json::array();
  Json edges_ = Json::array();
};

}  // namespace sprof
