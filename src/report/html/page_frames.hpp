#pragma once

#include <map>
#include <string>
#include <vector>

#include "profile/pair_table.hpp"
#include "profile/ranking.hpp"
#include "report/html/packed_numbers.hpp"

namespace sprof {

// One profile of a page; a diff has two.
struct PageRun {
  const CallGraph& graph;
  std::vector<uint32_t> keys;  // By node: equal for what is one function, across runs too.
  bool is_compared = false;
  const Profile* unfolded = nullptr;  // See PageOptions.
};

// The functions, lines and stacks of a page, which its runs share. Each is numbered when it is
// first asked for, so that nothing that a filter removed is in the page.
class PageFrames {
 public:
  static constexpr uint32_t kNoParent = UINT32_MAX;

  struct Function {
    std::string name;
    const CallGraph* graph = nullptr;           // That of the last of `nodes`.
    std::vector<const CallGraph::Node*> nodes;  // None for a gap.
  };

  struct Line {
    uint32_t function = 0;
    std::string_view file;
    uint32_t number = 0;

    auto operator<=>(const Line&) const = default;
  };

  explicit PageFrames(std::vector<std::string> names) : names_(std::move(names)) {}  // By key.

  uint32_t function_of(const PageRun& run, CallGraph::NodeId id);
  uint32_t marker_function(const std::string& name);

  // A frame is twice the index of its line, plus one if it is inlined into the frame before it.
  uint32_t frame_without_line(uint32_t function) { return 2 * line_of({function}); }
  std::vector<uint32_t> frames_at(const PageRun& run, const Profile& profile, LocationId location);

  uint32_t push(uint32_t parent, uint32_t frame) { return tree_.intern_child(parent, frame); }
  // The node of each sample's stack. `profile` is the run's own or its unfolded one.
  std::vector<uint32_t> add_stacks(const PageRun& run, const Profile& profile);

  // Comes after the last push(). In the page, each node is followed by all that are below it.
  void order_nodes();
  uint32_t position_of(uint32_t node) const { return positions_[node]; }

  const std::vector<Function>& functions() const { return functions_; }
  const std::vector<Line>& lines() const { return lines_; }
  const PairTable& tree() const { return tree_; }  // Pairs of a parent and a frame.

  void write(Json& page, const Ranking& ranking) const;

 private:
  uint32_t line_of(const Line& line);
  Json functions_json(const Ranking& ranking) const;
  Json tree_json() const;

  std::vector<std::string> names_;
  std::vector<Function> functions_;
  std::map<uint32_t, uint32_t> function_of_key_;
  std::map<std::string, uint32_t> function_of_marker_;
  std::vector<Line> lines_;
  std::map<Line, uint32_t> line_indexes_;
  PairTable tree_;
  std::vector<uint32_t> positions_;
};

}  // namespace sprof
