#include "report/html/page_source.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr size_t kFunctionsWithSource = 200;  // By self, and as many by total and by calls.

// By function: its share of each measure, added up.
struct Shares {
  std::vector<double> self;
  std::vector<double> total;  // Recursion counts more than once, which does for a ranking.
  std::vector<double> calls;
};

Shares shares_of(const CallGraph& graph, const PageFrames& frames, const PageSamples& samples) {
  const std::vector<double> none(frames.functions().size());
  Shares shares{none, none, none};
  for (const MeasureId measure : samples.measures()) {
    const std::vector<double> own = samples.own_amounts(measure);
    const double whole = std::max(std::reduce(own.begin(), own.end()), 1.0);
    std::vector<double> total = own;
    for (uint32_t node = frames.tree().size(); node-- > 0;) {
      const auto [parent, frame] = frames.tree()[node];
      const uint32_t function = frames.lines()[frame / 2].function;
      shares.self[function] += own[node] / whole;
      shares.total[function] += total[node] / whole;
      if (parent != PageFrames::kNoParent) total[parent] += total[node];
    }
  }
  for (size_t id = 0; id < none.size(); ++id) {
    const PageFrames::Function& function = frames.functions()[id];
    if (function.graph != &graph) continue;
    shares.calls[id] = static_cast<double>(function.nodes.back()->calls.value_or(0));
  }
  return shares;
}

std::set<uint32_t> heaviest_functions(const Shares& shares) {
  std::set<uint32_t> chosen;
  for (const std::vector<double>* share : {&shares.self, &shares.total, &shares.calls}) {
    std::vector<uint32_t> ids(share->size());
    std::iota(ids.begin(), ids.end(), 0);
    std::erase_if(ids, [&](uint32_t id) { return (*share)[id] <= 0; });
    std::ranges::stable_sort(ids, std::greater(), [&](uint32_t id) { return (*share)[id]; });
    keep_top(ids, kFunctionsWithSource);
    chosen.insert(ids.begin(), ids.end());
  }
  return chosen;
}

Json excerpt_json(uint32_t function, std::string_view recorded_path, const Excerpt& excerpt) {
  Json rows = Json::array();
  for (const Excerpt::Row& row : excerpt.rows) rows.push_back({row.line, displayable(row.text)});
  const SourceFiles::File& file = *excerpt.file;
  const std::string warning = !file.problem.empty() ? "Source not included: " + file.problem
                              : file.is_newer_than_profile
                                  ? "This file is newer than the recording; lines may have moved."
                                  : "";
  return {{"id", function},
          {"path", displayable(recorded_path)},
          {"warning", warning},
          {"rows", std::move(rows)}};
}

}  // namespace

Json source_json(const CallGraph& graph, const PageFrames& frames, const PageSamples& samples,
                 SourceFiles& sources) {
  const std::set<uint32_t> chosen = heaviest_functions(shares_of(graph, frames, samples));
  std::map<std::pair<uint32_t, std::string_view>, std::vector<LineCost>> lines_in_file;
  for (const PageFrames::Line& line : frames.lines()) {
    if (!chosen.contains(line.function) || line.file.empty()) continue;
    lines_in_file[{line.function, line.file}].push_back({.file = line.file, .line = line.number});
  }
  Json excerpts = Json::array();
  for (const auto& [place, lines] : lines_in_file) {
    const auto& [function, path] = place;
    std::vector<const LineCost*> hits;
    for (const LineCost& line : lines) hits.push_back(&line);
    const CallGraph::Node& node = *frames.functions()[function].nodes.back();
    for (const Excerpt& excerpt : excerpts_of(node, hits, sources)) {
      excerpts.push_back(excerpt_json(function, path, excerpt));
    }
  }
  return excerpts;
}

}  // namespace sprof
