#include <fmt/core.h>

#include <algorithm>

#include "report/text/text_view.hpp"

namespace sprof {
namespace {

constexpr size_t kLevelsInFile = 64;
constexpr size_t kColumnsBesideLevels = 56;

class TreePrinter {
 public:
  TreePrinter(const TextView& view, bool is_inverted)
      : view_(view),
        tree_(view.graph.tree()),
        is_inverted_(is_inverted),
        levels_(view.style.width == 0 ? kLevelsInFile
                                      : std::max(view.style.width, kColumnsBesideLevels + 16) / 2 -
                                            kColumnsBesideLevels / 2) {}

  std::string print() {
    queue(is_inverted_ ? leaves() : callees({{FrameTree::kTop}}), 0);
    while (!pending_.empty()) {
      Branch branch = std::move(pending_.back());
      pending_.pop_back();
      print_branch(branch);
    }
    return table_.render(view_.style);
  }

 private:
  // A node, and the cost that it brings to a row: its total, or when inverted, a leaf's self.
  struct Part {
    FrameTree::NodeId node = 0;
    const Cost* cost = nullptr;
  };
  using Parts = std::vector<Part>;

  // The nodes of one function under one row. Without nodes, it stands for hidden siblings.
  struct Branch {
    Parts parts;
    Cost total;
    size_t depth = 0;
    size_t hidden = 0;
    bool is_last = false;
  };

  Parts callees(const Parts& parents) const {
    Parts parts;
    for (const Part& parent : parents) {
      for (const FrameTree::NodeId child : tree_.children(parent.node)) {
        if (!is_recursive_call(child)) parts.push_back({child, &tree_.total(child)});
      }
    }
    return parts;
  }

  Parts leaves() const {
    Parts parts;
    for (FrameTree::NodeId node = 0; node < tree_.size(); ++node) {
      if (!tree_.self(node).empty()) parts.push_back({node, &tree_.self(node)});
    }
    return parts;
  }

  Parts callers(Parts parts) const {
    for (Part& part : parts) part.node = tree_.parent(part.node);
    std::erase_if(parts, [](const Part& part) { return part.node == FrameTree::kTop; });
    return parts;
  }

  bool is_recursive_call(FrameTree::NodeId node) const {
    const FrameTree::NodeId parent = tree_.parent(node);
    return parent != FrameTree::kTop && tree_.key(parent) == tree_.key(node);
  }

  std::vector<Branch> branches_of(const Parts& parts) const {
    std::map<FrameTree::Key, Branch> by_function;
    for (const Part& part : parts) {
      Branch& branch = by_function[tree_.key(part.node)];
      branch.parts.push_back(part);
      branch.total += *part.cost;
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
    return view_.graph.nodes()[tree_.key(branch.parts.front().node)];
  }

  void queue(const Parts& parts, size_t depth) {
    std::vector<Branch> shown;
    Branch rest;
    for (Branch& branch : branches_of(parts)) {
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

  // Folds in the calls that the function made to itself, and says whether there were any.
  bool fold_recursion(Parts& parts) const {
    bool has_recursion = false;
    for (size_t index = 0; index < parts.size(); ++index) {
      if (is_inverted_) {
        for (auto& node = parts[index].node; is_recursive_call(node); node = tree_.parent(node)) {
          has_recursion = true;
        }
        continue;
      }
      for (const FrameTree::NodeId child : tree_.children(parts[index].node)) {
        if (!is_recursive_call(child)) continue;
        parts.push_back({child});
        has_recursion = true;
      }
    }
    return has_recursion;
  }

  void print_branch(Branch& branch) {
    TextTable::Row row = {view_.amount(branch.total.weight),
                          view_.share(branch.total.weight, is_inverted_ && branch.depth == 0),
                          {},
                          view_.waiting(branch.total)};
    if (branch.parts.empty()) {
      row.push_back({fmt::format("({} lighter)", branch.hidden), Tone::Faint, prefix_of(branch)});
      return table_.add(std::move(row));
    }
    const bool is_recursive = fold_recursion(branch.parts);
    int64_t self = 0;
    for (const Part& part : branch.parts) self += tree_.self(part.node).weight;
    const CallGraph::NodeId function = tree_.key(branch.parts.front().node);
    TextTable::Cell name = view_.function(function);
    name.prefix = prefix_of(branch);
    if (is_recursive) name.text += " (recursive)";
    if (self > 0 && !is_inverted_) {
      row[2] = view_.amount(self);
      row[2].tone = tone_of_share(view_.format.fraction(self));
    }
    row.insert(row.end(), {name, view_.module(function)});
    table_.add(std::move(row));
    queue(is_inverted_ ? callers(std::move(branch.parts)) : callees(branch.parts),
          branch.depth + 1);
  }

  const TextView& view_;
  const FrameTree& tree_;
  bool is_inverted_;
  size_t levels_;
  std::vector<Branch> pending_;
  std::vector<bool> goes_on_;  // By depth: whether a sibling follows.
  TextTable table_{{{is_inverted_ ? "self" : "total"},
                    {is_inverted_ ? "self%" : "total%"},
                    {"self", TextTable::Kind::Number, 1},
                    {"waiting", TextTable::Kind::Number, 2},
                    {"function", TextTable::Kind::Text},
                    {"module", TextTable::Kind::Text, 3}}};
};

std::string tree_text(const TextView& view, bool is_inverted, const char* legend) {
  if (view.graph.tree().size() == 0) return "There is no tree: nothing was sampled. Try --graph.\n";
  return TreePrinter(view, is_inverted).print() +
         view.legend(fmt::format("{} Branches under {:g}% are hidden; --min-percent changes that.",
                                 legend, view.least_fraction * 100));
}

}  // namespace

std::string tree_view(const TextView& view) {
  return tree_text(view, false, "Callees stand under their callers.");
}

std::string inverted_tree_view(const TextView& view) {
  return tree_text(view, true,
                   "Callers stand under their callees, each with the part of the first row's self "
                   "that came through it.");
}

}  // namespace sprof
