#pragma once

#include <map>
#include <vector>

#include "report/html/page_estimate.hpp"

namespace sprof {

// One run's threads, samples and events, as a page holds them.
class PageSamples {
 public:
  // Adds the run's stacks to the frames. Both must outlive this.
  PageSamples(const PageRun& run, std::vector<MeasureId> measures, PageFrames& frames);

  const std::vector<MeasureId>& measures() const { return measures_; }

  // After PageFrames::order_nodes().
  void write(Json& run) const;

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

  std::vector<uint32_t> row_order() const;
  Json rows_json(const std::vector<uint32_t>& order) const;
  Json values_json(const std::vector<uint32_t>& order, const std::vector<Event>& events,
                   MeasureId measure) const;

  const PageRun& run_;
  const Profile& profile_;
  const PageFrames& frames_;
  std::vector<MeasureId> measures_;
  std::vector<Row> rows_;  // The samples first, by their ids.
  std::map<MeasureId, PageEstimate> estimates_;
};

}  // namespace sprof
