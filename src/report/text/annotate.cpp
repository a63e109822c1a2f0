#include "report/text/annotate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "profile/filter/similar_names.hpp"

namespace sprof {
namespace {

constexpr size_t kShortListing = 120;  // These are shown whole.
constexpr size_t kContextInstructions = 5;

class Annotator {
 public:
  Annotator(const TextView& view, const Annotation& annotation)
      : view_(view),
        profile_(view.profile()),
        annotation_(annotation),
        lines_(line_costs(view.graph).lines),
        lines_of_(view.graph.nodes().size()),
        location_costs_(location_costs(profile_)),
        runs_(profile_.locations.size()),
        locations_of_(view.graph.nodes().size()) {
    for (const LineCost& line : lines_) lines_of_[line.function].push_back(&line);
    profile_.for_each_executed(
        [&](LocationId location, uint64_t count) { runs_[location] += count; });
    for (LocationId location = 0; location < profile_.locations.size(); ++location) {
      if (location_costs_[location].total.empty() && runs_[location] == 0) continue;
      for (const SourceLine& line : profile_.locations[location].lines) {
        std::vector<LocationId>& locations = locations_of_[view.graph.node_of(line.function)];
        if (locations.empty() || locations.back() != location) locations.push_back(location);
      }
    }
  }

  std::vector<CallGraph::NodeId> matching_functions() const {
    const std::vector<CallGraph::Node>& nodes = view_.graph.nodes();
    // Inlined functions follow, where the graph leaves them out.
    std::vector<CallGraph::NodeId> candidates =
        rank_functions(view_.graph, {view_.ranking.sort, 0, view_.ranking.modules}).nodes;
    for (CallGraph::NodeId node = 0; node < nodes.size(); ++node) {
      if (!nodes[node].is_in_use() && !lines_of_[node].empty()) candidates.push_back(node);
    }
    std::erase_if(candidates, [&](CallGraph::NodeId node) {
      return nodes[node].is_marker() ||
             std::none_of(annotation_.globs.begin(), annotation_.globs.end(),
                          [&](const std::string& glob) { return name_matches(glob, nodes[node]); });
    });
    return candidates;
  }

  std::string annotate(CallGraph::NodeId id) {
    std::string text = heading(id);
    bool has_source = false;
    const auto excerpts = excerpts_of(view_.graph.nodes()[id], lines_of_[id], annotation_.sources);
    for (const Excerpt& excerpt : excerpts) {
      text += source_text(excerpt);
      has_source |= excerpt.file->problem.empty();
    }
    if (locations_of_[id].empty()) return text + warn("no sample fell in this function");
    if (excerpts.empty()) text += warn("no line is known: it was built without -g, or stripped");
    if (!has_source || annotation_.always_disassemble) text += '\n' + instructions_text(id);
    return text;
  }

 private:
  std::string warn(const std::string& text) const {
    return view_.style.paragraph(text, Tone::Warning);
  }

  std::string heading(CallGraph::NodeId id) const {
    const CallGraph::Node& node = view_.graph.nodes()[id];
    std::string text = view_.function(id).text;
    if (node.module != kNoModule) text += " in " + profile_.module_name(node.module);
    if (!node.total.empty()) {
      text +=
          fmt::format(": self {} ({}), total {} ({})", view_.format.amount(node.self.weight),
                      view_.format.share(node.self.weight), view_.format.amount(node.total.weight),
                      view_.format.share(node.total.weight));
    }
    if (!view_.instructions(node.instructions).text.empty()) {
      text += (node.total.empty() ? ": " : ", ") + format_count(*node.instructions, "instruction");
    }
    if (node.calls)
      text += (node.total.empty() && !node.instructions ? ": " : ", ") +
              format_count(*node.calls, "call");
    return view_.style.paragraph(text, Tone::Strong, 2);
  }

  TextTable::Row cost_cells(const Cost& self, const Cost& total) const {
    TextTable::Row row(4);
    if (!self.empty()) {
      row = {view_.amount(self.weight),
             view_.share(self.weight),
             {self.samples > 0 ? std::to_string(self.samples) : ""},
             {}};
    }
    if (!total.empty() && profile_.has_stacks()) row[3] = view_.amount(total.weight);
    return row;
  }

  static std::vector<TextTable::Column> columns(std::vector<TextTable::Column> more) {
    more.insert(more.begin(), {{"self"},
                               {"self%", TextTable::Kind::Number, 1},
                               {"samples", TextTable::Kind::Number, 2},
                               {"total"}});
    return more;
  }

  std::string source_text(const Excerpt& excerpt) const {
    const SourceFiles::File& file = *excerpt.file;
    std::string text = view_.style.paragraph(file.path, Tone::Faint);
    if (!file.problem.empty()) {
      text += warn(fmt::format("cannot read it: {}; --source-map OLD=NEW says where it is now",
                               file.problem));
    } else if (file.is_newer_than_profile || excerpt.rows.back().line > file.lines.size()) {
      text += warn("this file is newer than the recording; its lines may have moved");
    }
    TextTable table(
        columns({{"instructions"}, {"calls"}, {"line"}, {"source", TextTable::Kind::Code}}));
    uint32_t next_line = excerpt.rows.front().line;
    for (const Excerpt::Row& row : excerpt.rows) {
      if (row.line != next_line && file.problem.empty()) {
        table.add({{}, {}, {}, {}, {}, {}, {"...", Tone::Faint}});
      }
      next_line = row.line + 1;
      const LineCost cost = row.cost != nullptr ? *row.cost : LineCost();
      TextTable::Row cells = cost_cells(cost.self, cost.total);
      cells.insert(cells.end(), {view_.instructions(cost.instructions),
                                 count_cell(cost.calls),
                                 {std::to_string(row.line), Tone::Faint},
                                 {std::string(row.text), cells[1].tone}});
      table.add(std::move(cells));
    }
    return text + table.render(view_.style);
  }

  struct Hit {
    Cost self;
    Cost total;
    std::optional<uint64_t> runs;
    std::string place;
  };

  // By index into the listing. A caller's address lies inside its call instruction.
  std::map<size_t, Hit> hits_in(const Listing& listing, CallGraph::NodeId id) const {
    std::map<size_t, Hit> hits;
    for (const LocationId location : locations_of_[id]) {
      const Location& at = profile_.locations[location];
      const auto instruction =
          std::partition_point(listing.instructions.begin(), listing.instructions.end(),
                               [&](const auto& each) { return each.range.end <= at.address; });
      if (instruction == listing.instructions.end() || !instruction->range.contains(at.address)) {
        continue;
      }
      Hit& hit = hits[static_cast<size_t>(instruction - listing.instructions.begin())];
      hit.self += location_costs_[location].self;
      hit.total += location_costs_[location].total;
      if (runs_[location] != 0) hit.runs = hit.runs.value_or(0) + runs_[location];
      const SourceLine& line = at.lines.front();
      if (line.line == 0) continue;
      hit.place = fmt::format(
          "{}:{}", view_.graph.short_path(profile_.functions[line.function].file), line.line);
    }
    return hits;
  }

  std::string instructions_text(CallGraph::NodeId id) const {
    const ModuleId module = view_.graph.nodes()[id].module;
    if (module == kNoModule) return warn("cannot disassemble: the profile names no file for it");
    std::vector<ElfAddress> addresses;
    for (const LocationId location : locations_of_[id]) {
      addresses.push_back(profile_.locations[location].address);
    }
    const Listing listing = annotation_.disassemble(module, addresses);
    if (listing.instructions.empty()) return warn("cannot disassemble: " + listing.problem);

    const std::map<size_t, Hit> hits = hits_in(listing, id);
    TextTable table(columns({{"runs"},
                             {"address"},
                             {"instruction", TextTable::Kind::Code},
                             {"line", TextTable::Kind::Text, 3}}));
    bool is_skipping = false;
    for (size_t index = 0; index < listing.instructions.size(); ++index) {
      const auto near = hits.lower_bound(index - std::min(index, kContextInstructions));
      const bool is_shown = listing.instructions.size() <= kShortListing ||
                            (near != hits.end() && near->first <= index + kContextInstructions);
      if (!is_shown && !is_skipping) table.add({{}, {}, {}, {}, {}, {"...", Tone::Faint}});
      is_skipping = !is_shown;
      if (is_skipping) continue;
      const Hit hit = hits.contains(index) ? hits.at(index) : Hit();
      const Listing::Instruction& instruction = listing.instructions[index];
      TextTable::Row cells = cost_cells(hit.self, hit.total);
      cells.insert(cells.end(), {view_.instructions(hit.runs),
                                 {fmt::format("{:#x}", instruction.range.start.value), Tone::Faint},
                                 {instruction.text, cells[1].tone},
                                 {hit.place, Tone::Faint}});
      table.add(std::move(cells));
    }
    return table.render(view_.style);
  }

  const TextView& view_;
  const Profile& profile_;
  const Annotation& annotation_;
  std::vector<LineCost> lines_;
  std::vector<std::vector<const LineCost*>> lines_of_;  // By function.
  std::vector<FrameTree::KeyCost> location_costs_;
  std::vector<uint64_t> runs_;                         // By location, where blocks were counted.
  std::vector<std::vector<LocationId>> locations_of_;  // By function, inlined or not.
};

}  // namespace

std::string annotated_view(const TextView& view, const Annotation& annotation) {
  Annotator annotator(view, annotation);
  std::vector<CallGraph::NodeId> functions = annotator.matching_functions();
  if (functions.empty()) {
    const std::string similar = similar_functions(view.graph, annotation.globs.front());
    throw Error("no function in the profile matches '{}'; {}", annotation.globs.front(),
                similar.empty() ? "'sprof report' lists the names" : "try " + similar);
  }
  const size_t omitted = keep_top(functions, view.ranking.top);
  std::string text;
  for (const CallGraph::NodeId function : functions) {
    text += (text.empty() ? "" : "\n") + annotator.annotate(function);
  }
  text += view.omitted(omitted, "function");
  // Allocations are recorded at the very call.
  const Measure& measure = view.profile().recording.measure();
  if (measure.is_counted || measure.name.ends_with("_space") || measure.name.ends_with("_objects"))
    return text;
  return text + view.legend(
                    "A timer fires between instructions, so a slow one's samples often land on "
                    "the next.");
}

}  // namespace sprof
