#include "report/html/page_estimate.hpp"

namespace sprof {

PageEstimate::PageEstimate(const PageRun& run, MeasureId measure, PageFrames& frames)
    : frames_(frames) {
  if (measure == run.graph.profile().recording.shown) {
    take_figures(run, run.graph, frames);
    return;
  }
  Profile other = run.graph.profile();
  show_measure(other, measure);
  take_figures(run, CallGraph(other), frames);
}

// All graphs of one profile number its functions alike. Only their gaps differ.
void PageEstimate::take_figures(const PageRun& run, const CallGraph& graph, PageFrames& frames) {
  const auto function_of = [&](CallGraph::NodeId id) {
    const CallGraph::Node& node = graph.nodes()[id];
    return node.is_gap ? frames.marker_function(node.name) : frames.function_of(run, id);
  };
  const FrameTree& tree = graph.tree();
  std::vector<uint32_t> nodes;
  for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
    const FrameTree::NodeId parent = tree.parent(node);
    nodes.push_back(frames.push(parent == FrameTree::kTop ? PageFrames::kNoParent : nodes[parent],
                                frames.frame_without_line(function_of(tree.key(node)))));
    if (tree.self(node).weight != 0) stacks_.emplace_back(nodes.back(), tree.self(node).weight);
  }
  for (CallGraph::NodeId id = 0; id < graph.nodes().size(); ++id) {
    const int64_t total = graph.nodes()[id].total.weight;
    if (total != 0) totals_.push_back({function_of(id), total});
  }
  for (const CallGraph::Edge& edge : graph.edges()) {
    edges_.push_back({function_of(edge.caller), function_of(edge.callee), edge.cost.weight});
  }
}

Json PageEstimate::json() const {
  Json stacks = Json::array();
  for (const auto& [node, amount] : stacks_) stacks.push_back({frames_.position_of(node), amount});
  return {{"stacks", std::move(stacks)}, {"totals", totals_}, {"edges", edges_}};
}

}  // namespace sprof
