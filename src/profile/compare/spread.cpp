#include "profile/compare/spread.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "profile/breakdowns.hpp"
#include "profile/filter/selection.hpp"
#include "profile/ranks.hpp"

namespace sprof {
namespace {

// Its title. Empty if the thread belongs to no member.
std::string member_of(const ProfiledThread& thread, Spread::Across across) {
  if (across == Spread::Across::Threads) return thread_title(thread);
  if (across == Spread::Across::Processes) {
    return thread_title({.tid = thread.pid, .labels = thread.labels}).insert(0, "pid ");
  }
  const auto rank = thread.labels.find(kRankLabel);
  return rank == thread.labels.end() ? "" : "rank " + rank->second;
}

using Members = std::map<std::string, std::vector<ThreadId>>;

Members group_threads(const Profile& profile, const Filter& filter, Spread::Across across) {
  Members members;
  for (ThreadId id = 0; id < profile.threads.size(); ++id) {
    const ProfiledThread& thread = profile.threads[id];
    if (thread.stands_for_all() != profile.recording.measure().is_counted) continue;
    if (is_chosen(thread, filter, profile)) members[member_of(thread, across)].push_back(id);
  }
  return members;
}

// Takes in one member after another, so that memory does not grow with members times functions.
class CostRanges {
 public:
  explicit CostRanges(size_t size) : ranges_(size), members_with_(size), current_(size) {}

  void add(uint32_t key, int64_t weight) {
    if (current_[key] == 0) touched_.push_back(key);
    current_[key] += weight;
  }

  void end_member() {
    for (const uint32_t key : std::exchange(touched_, {})) {
      const int64_t weight = std::exchange(current_[key], 0);
      CostRange& range = ranges_[key];
      range.least = members_with_[key]++ == 0 ? weight : std::min(range.least, weight);
      range.sum += weight;
      if (weight <= range.most) continue;
      range.most = weight;
      range.most_in = members_;
    }
    ++members_;
  }

  CostRange operator[](uint32_t key) const {
    CostRange range = ranges_[key];
    if (members_with_[key] < members_) range.least = 0;
    return range;
  }

 private:
  std::vector<CostRange> ranges_;
  std::vector<size_t> members_with_;
  std::vector<int64_t> current_;
  std::vector<uint32_t> touched_;
  size_t members_ = 0;
};

Members choose_members(const Profile& profile, const Filter& filter, Spread& spread) {
  using enum Spread::Across;
  for (const Spread::Across across : {Ranks, Processes, Threads}) {
    Members members = group_threads(profile, filter, across);
    std::set<int> launchers;
    if (const auto others = members.extract("")) {
      for (const ThreadId thread : others.mapped()) launchers.insert(profile.threads[thread].pid);
    }
    if (members.size() < 2) continue;
    spread.across = across;
    spread.processes_without_rank = launchers.size();
    return members;
  }
  throw Error("--spread compares processes or threads, and there is only one thread{}",
              filter.chooses_threads() || !filter.labels.empty()
                  ? " that the filters keep"
                  : "; give the files of several processes together");
}

}  // namespace

const char* Spread::noun() const {
  if (across == Across::Ranks) return "ranks";
  return across == Across::Processes ? "processes" : "threads";
}

Spread spread_of(const CallGraph& graph, const Filter& filter, const Ranking& ranking) {
  const Profile& profile = graph.profile();
  const FrameTree& tree = graph.tree();
  if (graph.is_estimate()) throw Error("--spread needs stacks by thread, as `sprof run` records");
  Spread spread;
  const Members members = choose_members(profile, filter, spread);
  std::vector<std::vector<const Sample*>> samples_of(profile.threads.size());
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack || profile.weight_of(sample) <= 0) continue;
    samples_of[sample.thread].push_back(&sample);
  }

  const std::vector<bool> is_outermost = tree.outermost([&](auto node) { return tree.key(node); });
  CostRanges whole(1);
  CostRanges self(graph.nodes().size());
  CostRanges total(graph.nodes().size());
  for (const auto& [title, threads] : members) {
    spread.members.push_back(title);
    for (const ThreadId thread : threads) {
      for (const Sample* sample : samples_of[thread]) {
        const int64_t weight = profile.weight_of(*sample);
        FrameTree::NodeId node = tree.node_of(sample->stack);
        whole.add(0, weight);
        self.add(tree.key(node), weight);
        for (; node != FrameTree::kTop; node = tree.parent(node)) {
          if (is_outermost[node]) total.add(tree.key(node), weight);
        }
      }
    }
    for (CostRanges* table : {&whole, &self, &total}) table->end_member();
  }

  spread.whole = whole[0];
  for (const auto node : rank_functions(graph, {ranking.sort, 0, ranking.modules}).nodes) {
    if (total[node].sum > 0) spread.rows.push_back({node, self[node], total[node]});
  }
  const SortKey sort = ranking.sort.value_or(SortKey::Self);
  if (sort == SortKey::Self || sort == SortKey::Total) {
    std::ranges::stable_sort(spread.rows, std::greater(), [&](const Spread::Row& row) {
      return sort == SortKey::Self ? row.self.most : row.total.most;
    });
  }
  return spread;
}

}  // namespace sprof
