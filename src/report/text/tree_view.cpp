#include <fmt/core.h>

#include <algorithm>

#include "report/text/text_view.hpp"

namespace sprof {
namespace {

constexpr size_t kLevelsInFile = 64;
constexpr size_t kColumnsBesideLevels = 56;

class TreePrinter {
 public:
  explicit TreePrinter(const TextView& view)
      : view_(view),
        tree_(view.graph.tree()),
        levels_(view.style.width == 0 ? kLevelsInFile
                                      : std::max(view.style.width, kColumnsBesideLevels + 16) / 2 -
                                            kColumnsBesideLevels / 2) {}

  std::string print() {
    queue({FrameTree::kTop}, 0);
    while (!pending_.empty()) {
      const Branch branch = std::move(pending_.back());
      pending_.pop_back();
      print_branch(branch);
    }
    return table_.render(view_.style);
  }

 private:
  // The nodes of one function under one caller. Without nodes, it stands for hidden siblings.
  struct Branch {
    std::vector<FrameTree::NodeId> nodes;
    Cost total;
    size_t depth = 0;
    size_t hidden = 0;
    bool is_last = false;
  };

  std::vector<Branch> branches_below(const std::vector<FrameTree::NodeId>& parents) const {
    std::map<FrameTree::Key, Branch> by_function;
    for (const FrameTree::NodeId parent : parents) {
      for (const FrameTree::NodeId child : tree_.children(parent)) {
        if (parent != FrameTree::kTop && tree_.key(child) == tree_.key(parent)) continue;
        Branch& branch = by_function[tree_.key(child)];
        branch.nodes.push_back(child);
        branch.total += tree_.total(child);
      }
    }
    std::vector<Branch> branches;
    branches.reserve(by_function.size());
    for (auto& entry : by_function) branches.push_back(std::move(entry.second));
    std::stable_sort(branches.begin(), branches.end(), [](const Branch& a, const Branch& b) {
      return a.total.weight > b.total.weight;
    });
    return branches;
  }

  const CallGraph::Node& function_of(const Branch& branch) const {
    return view_.graph.nodes()[tree_.key(branch.nodes.front())];
  }

  void queue(const std::vector<FrameTree::NodeId>& parents, size_t depth) {
    std::vector<Branch> shown;
    Branch rest;
    for (Branch& branch : branches_below(parents)) {
      const bool is_light = view_.format.fraction(branch.total.weight) < view_.least_fraction;
      if (is_light || (view_.ranking.top != 0 && shown.size() == view_.ranking.top)) {
        rest.total += branch.total;
        ++rest.hidden;
      } else {
        shown.push_back(std::move(branch));
      }
    }
    if (view_.ranking.sort == SortKey::Name) {
      std::stable_sort(shown.begin(), shown.end(), [&](const Branch& a, const Branch& b) {
        return function_of(a).name < function_of(b).name;
      });
    }
    if (rest.hidden > 0 && view_.format.fraction(rest.total.weight) >= view_.least_fraction) {
      shown.push_back(std::move(rest));
    }
    if (!shown.empty()) shown.back().is_last = true;
    for (; !shown.empty(); shown.pop_back()) {
      shown.back().depth = depth;
      pending_.push_back(std::move(shown.back()));
    }
  }

  // Deep trees start again from the left, with the depth written out.
  std::string prefix_of(const Branch& branch) {
    goes_on_.resize(branch.depth + 1);
    goes_on_[branch.depth] = !branch.is_last;
    if (branch.depth == 0) return "";
    const bool unicode = view_.style.unicode;
    const size_t skipped = (branch.depth - 1) / levels_ * levels_;
    std::string prefix = skipped > 0 ? fmt::format("+{} ", skipped) : "";
    for (size_t level = skipped + 1; level < branch.depth; ++level) {
      prefix += !goes_on_[level] ? "  " : unicode ? "│ " : "| ";
    }
    if (branch.is_last) return prefix + (unicode ? "└ " : "` ");
    return prefix + (unicode ? "├ " : "+ ");
  }

  // Adds the calls that the function made to itself.
  std::vector<FrameTree::NodeId> with_recursion(std::vector<FrameTree::NodeId> nodes) const {
    for (size_t index = 0; index < nodes.size(); ++index) {
      for (const FrameTree::NodeId child : tree_.children(nodes[index])) {
        if (tree_.key(child) == tree_.key(nodes[index])) nodes.push_back(child);
      }
    }
    return nodes;
  }

  void print_branch(const Branch& branch) {
    TextTable::Row row = {view_.amount(branch.total.weight),
                          view_.share(branch.total.weight, false),
                          {},
                          view_.waiting(branch.total)};
    if (branch.nodes.empty()) {
      row.push_back({fmt::format("({} lighter)", branch.hidden), Tone::Faint, prefix_of(branch)});
      return table_.add(std::move(row));
    }
    const std::vector<FrameTree::NodeId> nodes = with_recursion(branch.nodes);
    int64_t self = 0;
    for (const FrameTree::NodeId node : nodes) self += tree_.self(node).weight;
    const CallGraph::NodeId function = tree_.key(nodes.front());
    TextTable::Cell name = view_.function(function);
    name.prefix = prefix_of(branch);
    if (nodes.size() > branch.nodes.size()) name.text += " (recursive)";
    if (self > 0) {
      row[2] = view_.amount(self);
      row[2].tone = tone_of_share(view_.format.fraction(self));
    }
    row.insert(row.end(), {name, view_.module(function)});
    table_.add(std::move(row));
    queue(nodes, branch.depth + 1);
  }

  const TextView& view_;
  const FrameTree& tree_;
  size_t levels_;
  std::vector<Branch> pending_;
  std::vector<bool> goes_on_;  // By depth: whether a sibling follows.
  TextTable table_{{{"total"},
                    {"total%"},
                    {"self", TextTable::Kind::Number, 1},
                    {"waiting", TextTable::Kind::Number, 2},
                    {"function", TextTable::Kind::Text},
                    {"module", TextTable::Kind::Text, 3}}};
};

}  // namespace

std::string tree_view(const TextView& view) {
  if (view.graph.tree().size() == 0) return "There is no tree: nothing was sampled. Try --graph.\n";
  return TreePrinter(view).print() +
         view.legend(fmt::format("Callees stand under their callers. Branches under {:g}% are "
                                 "hidden; --min-percent changes that.",
                                 view.least_fraction * 100));
}

}  // namespace sprof
