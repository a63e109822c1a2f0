#pragma once

#include <vector>

#include "report/html/page_frames.hpp"

namespace sprof {

// One run's threads, samples and events, as a page holds them.
class PageSamples {
 public:
  // Adds the run's stacks to the frames. Both must outlive this.
  PageSamples(const PageRun& run, PageFrames& frames);

  // After PageFrames::order_nodes().
  void write(Json& run, const std::vector<MeasureId>& measures) const;

  // By node of PageFrames::tree(): the amount of a measure in the stacks that end there.
  std::vector<double> own_amounts(MeasureId measure) const;

 private:
  // A sample, or a gap, which has no thread.
  struct Row {
    ThreadId thread = kNoThread;
    ThreadState state = ThreadState::Running;
    ThreadId lock_holder = kNoThread;
    uint32_t node = 0;
    uint32_t unfolded_node = 0;
    const Values* values = nullptr;
  };

  void add_estimated_stacks(PageFrames& frames);
  std::vector<uint32_t> row_order() const;
  Json rows_json(const std::vector<uint32_t>& order) const;
  Json values_json(const std::vector<uint32_t>& order, const std::vector<Event>& events,
                   MeasureId measure) const;
  Json estimate_json() const;

  const PageRun& run_;
  const Profile& profile_;
  const PageFrames& frames_;
  std::vector<Row> rows_;                  // The samples first, by their ids.
  std::vector<uint32_t> estimated_nodes_;  // By node of the run's own tree, if that is an estimate.
  std::vector<uint32_t> estimated_functions_;  // By node of its graph, likewise.
};

}  // namespace sprof
