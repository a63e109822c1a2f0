#include "report/html/html.hpp"

#include <fmt/core.h>

#include "generated/page_files.hpp"
#include "report/html/markup.hpp"
#include "report/html/svg.hpp"
#include "report/json/json_values.hpp"
#include "report/quality.hpp"
#include "report/text/diff_view.hpp"

namespace sprof {
namespace {

constexpr size_t kFunctionsWithSource = 100;  // By self time, and as many by total time.
constexpr size_t kHotLines = 100;

// The shapes are described in page/data.js.
class PageData {
 public:
  PageData(const CallGraph& graph, const Ranking& ranking, SourceFiles& sources)
      : graph_(graph), ranking_(ranking), sources_(sources) {}

  std::string text() {
    const Recording& recording = graph_.profile().recording;
    const WeightFormat format(recording, graph_.totals().weight());
    const Json about = {{"title", displayable(profile_title(recording))},
                        {"figures", shown(quality_figures(graph_))},
                        {"notes", shown(quality_notes(graph_))},
                        {"total", graph_.totals().weight()},
                        {"divisor", format.divisor()},
                        {"decimals", format.decimals()},
                        {"suffix", format.suffix()},
                        {"hasTime", graph_.has_time()},
                        {"hasWaiting", recording.shows_wall_time()},
                        {"hasRunnable", graph_.totals().sampled.runnable > 0},
                        {"sort", sort_name()}};
    std::string text = json_opening(about);
    const auto as_it_is = [](const auto& row) { return Json(row); };
    append_json_rows(text, "functions", graph_.nodes(), [&](auto& node) { return function(node); });
    append_json_rows(text, "listed", rank_functions(graph_, ranking_).nodes, as_it_is);
    append_json_rows(text, "edges", graph_.edges(), [](const CallGraph::Edge& edge) {
      return Json{edge.caller, edge.callee, edge.cost.weight, or_null(edge.calls)};
    });
    append_json_rows(text, "threads", stacks_by_thread(graph_), [](const StackSet& set) {
      return Json{{"title", displayable(set.title)}, {"stacks", set.stacks}};
    });
    append_tree(text);
    append_source(text);
    return text + "}";
  }

 private:
  static std::vector<std::string> shown(std::vector<std::string> texts) {
    for (std::string& text : texts) text = displayable(text);
    return texts;
  }

  const char* sort_name() const {
    switch (ranking_.sort.value_or(graph_.has_time() ? SortKey::Self : SortKey::Calls)) {
      case SortKey::Self: break;
      case SortKey::Total: return "total";
      case SortKey::Calls: return "calls";
      case SortKey::Name: return "name";
    }
    return "self";
  }

  Json function(const CallGraph::Node& node) const {
    const auto id = static_cast<CallGraph::NodeId>(&node - graph_.nodes().data());
    Json row = {{"name", displayable(node.name)},
                {"module", displayable(graph_.profile().module_name(node.module))},
                {"hue", hue_of(graph_, id)},
                {"self", node.self.weight},
                {"total", node.total.weight},
                {"waiting", node.total.waiting}};
    if (node.total.runnable > 0) row["runnable"] = node.total.runnable;
    if (node.source.text != node.name) row["fullName"] = displayable(node.source.text);
    if (!node.file.empty()) {
      row["place"] = displayable(node.file) + (node.line != 0 ? fmt::format(":{}", node.line) : "");
    }
    if (node.calls) row["calls"] = *node.calls;
    if (node.timing) {
      row["timed"] = graph_.seconds_of_cycles(node.timing->total_cycles);
      row["timedText"] = (node.timing->is_estimate ? "~" : "") +
                         format_duration(graph_.seconds_of_cycles(node.timing->total_cycles));
    }
    return row;
  }

  // By far the largest part, so it is written directly.
  void append_tree(std::string& text) const {
    const FrameTree& tree = graph_.tree();
    text += ",\n\"tree\": [";
    for (FrameTree::NodeId node = 0; node < tree.size(); ++node) {
      const uint32_t back = tree.parent(node) == FrameTree::kTop ? 0 : node - tree.parent(node);
      if (node != 0) text += ',';
      text.append(std::to_string(back)).append(",").append(std::to_string(tree.key(node)));
    }
    text += ']';
  }

  static Json source_row(uint32_t line, std::string_view text, const LineCost* cost) {
    const LineCost none;
    const LineCost& known = cost != nullptr ? *cost : none;
    return {{"line", line},
            {"text", displayable(text)},
            {"self", known.self.weight},
            {"total", known.total.weight},
            {"calls", or_null(known.calls)}};
  }

  Json excerpt_json(CallGraph::NodeId function, const Excerpt& excerpt) const {
    Json rows = Json::array();
    for (const Excerpt::Row& row : excerpt.rows) {
      rows.push_back(source_row(row.line, row.text, row.cost));
    }
    const SourceFiles::File& file = *excerpt.file;
    const std::string warning = !file.problem.empty() ? "Source not included: " + file.problem
                                : file.is_newer_than_profile
                                    ? "This file is newer than the recording; lines may have moved."
                                    : "";
    return {{"id", function},
            {"path", displayable(file.path)},
            {"warning", warning},
            {"rows", std::move(rows)}};
  }

  void append_source(std::string& text) {
    const std::vector<LineCost> lines = ranked_lines(graph_, {.modules = ranking_.modules});
    const auto lines_of = lines_by_function(graph_, lines);
    std::vector<Json> excerpts;
    std::vector<bool> is_included(graph_.nodes().size());
    const auto include = [&](CallGraph::NodeId node) {
      if (is_included[node]) return;
      is_included[node] = true;
      for (const Excerpt& excerpt : excerpts_of(graph_.nodes()[node], lines_of[node], sources_)) {
        excerpts.push_back(excerpt_json(node, excerpt));
      }
    };
    for (const SortKey key : {SortKey::Self, SortKey::Total}) {
      for (const auto node : rank_functions(graph_, {key, kFunctionsWithSource}).nodes) {
        include(node);
      }
    }

    std::vector<Json> hot;
    for (const LineCost& line : lines) {
      if (hot.size() == kHotLines || line.self.weight == 0) break;
      if (line.file.empty() || line.line == 0) continue;
      const std::vector<std::string>& source = sources_.find(line.file).lines;
      hot.push_back(
          source_row(line.line, line.line <= source.size() ? source[line.line - 1] : "", &line));
      hot.back()["id"] = line.function;
      hot.back()["path"] = displayable(line.file);
      hot.back()["shortPath"] = displayable(graph_.short_path(line.file));
      include(line.function);
    }
    append_json_rows(text, "excerpts", excerpts, std::identity());
    append_json_rows(text, "hotLines", hot, std::identity());
  }

  const CallGraph& graph_;
  const Ranking& ranking_;
  SourceFiles& sources_;
};

std::string page_head(const std::string& title) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>{}</title>\n<style>\n{}</style>\n",
      markup_text(title), kPageStyle);
}

}  // namespace

std::string html_report(const CallGraph& graph, Ranking ranking, SourceFiles& sources) {
  ranking.top = 0;  // Callers of the top functions are in the flame graph, so list them too.
  const std::string title = profile_title(graph.profile().recording);
  std::string page = page_head(title.empty() ? "sprof" : title + " - sprof") + kPageBody +
                     "<script type=\"application/json\" id=\"data\">";
  // Nothing in the data may look like the end of its element.
  for (const char character : PageData(graph, ranking, sources).text()) {
    if (character == '<') {
      page += "\\u003c";
    } else {
      page += character;
    }
  }
  page.append("</script>\n<script>\n").append(kPageScript).append("</script>\n</html>\n");
  return page;
}

std::string html_diff(const ProfileDiff& diff, const Ranking& ranking) {
  std::string table;
  const std::string text = diff_text(diff, ranking, {}, false);
  for (size_t start = 0; start < text.size();) {
    const size_t end = text.find('\n', start);
    table += markup_text(std::string_view(text).substr(start, end - start)) + '\n';
    start = end + 1;
  }
  return fmt::format(
      "{}<header><h1>What changed</h1></header>\n<main>\n<section class=\"picture\">{}</section>\n"
      "<section><pre>{}</pre></section>\n</main>\n</html>\n",
      page_head("sprof diff"), differential_flame_graph_svg(diff), table);
}

}  // namespace sprof
