#pragma once

#include <optional>
#include <string>
#include <vector>

#include "languages/source_name.hpp"
#include "profile/frame_tree.hpp"
#include "profile/profile.hpp"
#include "profile/short_paths.hpp"
#include "profile/totals.hpp"

namespace sprof {

struct GraphOptions {
  // Unless told, inlined calls are frames of their own only where no calls were counted: an
  // inlined function has no count, and would stand between a caller and its counted callee.
  std::optional<bool> inline_frames;
  bool full_names = false;
};

// The functions of a profile and the calls between them: what every view shows. Time comes from
// stacks, and a sample counts once towards a function or an edge however often it recurs there.
class CallGraph {
 public:
  using NodeId = uint32_t;
  using EdgeId = uint32_t;

  enum class Distinction : uint8_t { None, Source, Address };

  struct Node {
    std::string name;  // To show: as written, and short unless that is ambiguous. Not yet escaped.
    std::string full_name;  // The symbol, demangled.
    std::string system_name;
    ModuleId module = kNoModule;
    std::string file;
    uint32_t line = 0;
    ElfAddress start;
    FrameKind kind = FrameKind::Native;
    bool is_gap = false;
    SourceName source;
    std::string plain_name;    // `full_name`, short unless that is ambiguous: what JSON calls it.
    std::string inlined_name;  // The `full_name` of its inlined copies, if that is another.
    bool has_recorded_name = false;               // It took debug data to tell `source`.
    Distinction distinction = Distinction::None;  // From functions of the same name and module.
    Cost self;
    Cost total;
    std::optional<uint64_t> calls;
    std::optional<uint64_t> instructions;  // Its own, if any ran where blocks were counted.
    uint64_t recursive_calls = 0;          // The part of `calls` that it made itself.
    std::optional<ProbedFunction::Timing> timing;
    unsigned cycle = 0;           // From 1, shared by functions that call one another in a circle.
    std::vector<EdgeId> callers;  // Heaviest first, as are the callees.
    std::vector<EdgeId> callees;

    bool is_in_use() const { return !total.empty() || calls || instructions || !callees.empty(); }
    bool is_marker() const { return kind == FrameKind::Marker; }
  };

  struct Edge {
    NodeId caller = 0;
    NodeId callee = 0;
    Cost cost;
    std::optional<uint64_t> calls;
    std::optional<uint64_t> timed_cycles;
  };

  // The profile must outlive the graph.
  explicit CallGraph(const Profile& profile, GraphOptions options = {});

  const Profile& profile() const { return profile_; }
  const Totals& totals() const { return totals_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Edge>& edges() const { return edges_; }
  const FrameTree& tree() const { return tree_; }  // Its keys are NodeIds; gaps are roots.
  NodeId node_of(FunctionId function) const { return node_of_function_[function]; }
  NodeId leaf_of(StackId stack) const { return innermost_at(profile_.stacks.leaf(stack)); }
  NodeId node_at(LocationId location) const;  // Whatever was inlined there.
  bool is_within_cycle(const Edge& edge) const {
    const unsigned cycle = nodes_[edge.callee].cycle;
    return edge.caller == edge.callee || (cycle != 0 && nodes_[edge.caller].cycle == cycle);
  }
  bool shows_inline_frames() const { return inline_frames_; }

  // Total times were shared out by call counts, for want of stacks.
  bool is_estimate() const { return !profile_.has_stacks() && !profile_.arcs.empty(); }
  bool has_time() const { return totals_.weight() > 0 || !profile_.has_calls(); }
  double seconds_of_cycles(uint64_t cycles) const;

  // The name, and what tells it from any namesake: "parse (json.c:40)". Not yet escaped.
  std::string display_name(NodeId id) const;

  // As much of the end of a source file's path as tells it from the profile's other files.
  std::string_view short_path(std::string_view file) const;

 private:
  NodeId innermost_at(LocationId location) const;
  void identify_functions();
  void identify_generated_functions();
  void add_stacks();
  void add_calls();
  void add_instructions();
  void choose_names(bool full_names);
  void find_namesakes();
  Edge& edge_between(NodeId caller, NodeId callee);

  const Profile& profile_;
  bool inline_frames_;
  Totals totals_;
  std::vector<Node> nodes_;
  std::vector<Edge> edges_;
  PairTable edge_ids_;
  std::vector<NodeId> node_of_function_;
  FrameTree tree_;
  mutable std::optional<ShortPaths> short_paths_;  // Few views need them.
};

// Whether a shell pattern matches any of a function's names: as shown, written, short, full or
// linked. Of merged functions, any one will do.
bool name_matches(const std::string& glob, const CallGraph::Node& node);
bool name_matches_any(const std::vector<std::string>& globs, const CallGraph::Node& node);

}  // namespace sprof
