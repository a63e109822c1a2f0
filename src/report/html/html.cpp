#include "report/html/html.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "profile/compare/matching.hpp"
#include "profile/units.hpp"
#include "report/change_format.hpp"
#include "report/html/markup.hpp"
#include "report/html/page_calls.hpp"
#include "report/html/page_files.hpp"
#include "report/html/page_samples.hpp"
#include "report/html/page_source.hpp"
#include "report/quality.hpp"

// page/types.d.ts describes the data that is written here.
namespace sprof {
namespace {

std::vector<std::string> displayable_texts(std::vector<std::string> texts) {
  for (std::string& text : texts) text = displayable(text);
  return texts;
}

// Those that every run has, and that one of them has any of.
std::vector<Measure> measures_for_page(const std::vector<PageRun>& runs) {
  const Recording& last = runs.back().graph.profile().recording;
  std::vector<Measure> offered;
  for (const Measure& measure : last.measures) {
    bool is_in_all = true;
    bool has_any = false;
    for (const PageRun& run : runs) {
      const Profile& profile = run.graph.profile();
      const std::optional<MeasureId> id = profile.recording.find_measure(measure.name);
      is_in_all &= id.has_value();
      has_any |= id && std::ranges::any_of(profile.samples, [&](const Sample& sample) {
                   return sample.values[*id].amount != 0;
                 });
    }
    if (&measure == &last.measure() || (measure.is_recorded && is_in_all && has_any)) {
      offered.push_back(measure);
    }
  }
  return offered;
}

std::vector<MeasureId> measure_ids(const Recording& recording,
                                   const std::vector<Measure>& measures) {
  std::vector<MeasureId> ids;
  ids.reserve(measures.size());
  for (const Measure& measure : measures) {
    ids.push_back(recording.find_measure(measure.name).value_or(recording.shown));
  }
  return ids;
}

Json measure_json(Recording recording, MeasureId id) {
  recording.shown = id;
  const Measure& measure = recording.measure();
  return {{"name", displayable(measure.name)}, {"title", displayable(measure_name(recording))},
          {"isCounted", measure.is_counted},   {"unit", displayable(measure.unit)},
          {"isEstimate", measure.is_estimate}, {"isLevel", measure.is_level}};
}

Json run_json(const CallGraph& graph) {
  const Recording& recording = graph.profile().recording;
  return {{"title", displayable(profile_title(recording))},
          {"figures", displayable_texts(quality_figures(graph))},
          {"notes", displayable_texts(quality_notes(graph))},
          {"elapsed", recording.elapsed.count()},
          {"frequency", recording.frequency},
          {"hasTimes", recording.has_times},
          {"isFiltered", recording.is_filtered}};
}

const char* sort_name(SortKey key) {
  switch (key) {
    case SortKey::Self: break;
    case SortKey::Total: return "total";
    case SortKey::Calls: return "calls";
    case SortKey::Name: return "name";
  }
  return "self";
}

Json request_json(const PageOptions& options) {
  Json flags = Json::array();
  for (const std::vector<std::string>& flag : options.flags) {
    flags.push_back(displayable_texts(flag));
  }
  const auto time = [](const auto& moment) { return moment ? Json(moment->count()) : Json(); };
  return {{"files", displayable_texts(options.files)},
          {"flags", std::move(flags)},
          {"from", time(options.from)},
          {"to", time(options.to)},
          {"sort", options.ranking.sort ? Json(sort_name(*options.ranking.sort)) : Json()}};
}

// The page cannot tell the runs of a sum apart, so it is given the noise between them.
Json several_runs_json(const ProfileDiff& diff, const std::vector<PageRun>& runs,
                       PageFrames& frames) {
  Json noises = Json::array();
  for (const PageRun& run : runs) {
    for (CallGraph::NodeId node = 0; node < run.keys.size(); ++node) {
      if (run.graph.nodes()[node].total.empty()) continue;
      const ProfileDiff::Function& function = diff.functions()[run.keys[node]];
      noises.push_back({frames.function_of(run, node), diff.noise(function.self).value_or(0),
                        diff.noise(function.total).value_or(0)});
    }
  }
  return {{"counts", Json::array({diff.runs_before(), diff.runs_after()})},
          {"headline", ChangeFormat(diff).whole()},
          {"wholeNoise", diff.whole().run_noise.value_or(0)},
          {"noises", std::move(noises)}};
}

// Source is that of the last run.
Json page_data(std::vector<PageRun> runs, const std::vector<Measure>& measures, PageFrames& frames,
               const PageOptions& options, SourceFiles& sources) {
  for (size_t index = 0; index < runs.size() && options.unfolded.size() == runs.size(); ++index) {
    const Profile& unfolded = options.unfolded[index];
    // --top takes samples out afterwards.
    if (unfolded.samples.size() == runs[index].graph.profile().samples.size()) {
      runs[index].unfolded = &unfolded;
    }
  }
  const CallGraph& last = runs.back().graph;
  Json page = {{"request", request_json(options)},
               {"measure", displayable(last.profile().recording.measure().name)},
               {"showsInlined", last.shows_inline_frames()},
               {"hasAmounts", last.has_time()},
               {"notes", Json::array()}};
  const Recording& recording = last.profile().recording;
  for (const MeasureId id : measure_ids(recording, measures)) {
    page["measures"].push_back(measure_json(recording, id));
  }

  page["hiddenId"] = frames.marker_function("[hidden]");
  std::vector<PageSamples> samples;
  samples.reserve(runs.size());
  for (const PageRun& run : runs) {
    samples.emplace_back(run, measure_ids(run.graph.profile().recording, measures), frames);
  }
  frames.order_nodes();
  for (size_t index = 0; index < runs.size(); ++index) {
    Json run = run_json(runs[index].graph);
    samples[index].write(run);
    write_page_calls(run, runs[index], frames);
    page["runs"].push_back(std::move(run));
  }
  frames.write(page, options.ranking);
  page["excerpts"] = source_json(last, frames, samples.back(), sources);
  return page;
}

std::string page_text(const std::string& title, const Json& data) {
  std::string page = fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>{}</title>\n<style>\n{}</style>\n{}<script type=\"application/json\" id=\"data\">",
      markup_text(title), kPageStyle, kPageBody);
  // Nothing in the data may look like the end of its element.
  for (const char character : json_text(data)) {
    if (character == '<') {
      page += "\\u003c";
    } else {
      page += character;
    }
  }
  page.append("</script>\n<script type=\"module\">\n").append(kPageScript);
  return page.append("</script>\n</html>\n");
}

}  // namespace

std::string html_report(const CallGraph& graph, const PageOptions& options, SourceFiles& sources) {
  std::vector<uint32_t> keys(graph.nodes().size());
  std::iota(keys.begin(), keys.end(), 0);
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const CallGraph::NodeId node : keys) names.push_back(graph.display_name(node));
  const std::vector<PageRun> runs = {{graph, keys}};
  PageFrames frames(std::move(names));
  const std::string title = profile_title(graph.profile().recording);
  return page_text(title.empty() ? "sprof" : title + " - sprof",
                   page_data(runs, measures_for_page(runs), frames, options, sources));
}

std::string html_diff(const ProfileDiff& diff, const PageOptions& options) {
  const FunctionMatching matching(diff.before(), diff.after());
  std::vector<std::string> names;
  names.reserve(matching.functions.size());
  for (const auto& function : matching.functions) names.push_back(function.name);
  SourceFiles sources({}, diff.after().profile().recording);
  const std::vector<PageRun> runs = {{diff.before(), matching.of_before, true},
                                     {diff.after(), matching.of_after, true}};
  PageFrames frames(std::move(names));
  const std::vector<Measure> measures =
      diff.has_several_runs() ? std::vector{diff.after().profile().recording.measure()}
                              : measures_for_page(runs);
  Json data = page_data(runs, measures, frames, options, sources);
  if (diff.has_several_runs()) data["severalRuns"] = several_runs_json(diff, runs, frames);
  data["hasAmounts"] = diff.compares_time();
  if (diff.is_incomplete()) data["notes"].push_back(kIncompleteDiff);
  return page_text("sprof diff", data);
}

}  // namespace sprof
