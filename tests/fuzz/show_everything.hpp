#pragma once

#include "formats/export/exports.hpp"
#include "formats/folded.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/pprof/pprof.hpp"
#include "profile/filter/filter.hpp"
#include "profile/merge.hpp"
#include "profile/timed_calls.hpp"
#include "report/html/svg.hpp"
#include "report/json/json.hpp"
#include "report/text/diff_view.hpp"
#include "report/text/text_view.hpp"

namespace sprof {

// What a reader accepts, every view must survive.
inline void show_everything(const Profile& profile) {
  const CallGraph graph(profile);
  const TextView view{graph, {.width = 60, .colour = true, .unicode = true}};
  view.header();
  for (const auto show : {flat_view, graph_view, call_pairs_view, tree_view, lines_view,
                          threads_view, histogram_view}) {
    show(view);
  }
  json_report(graph, {}, {true, true});
  flame_graph_svg(graph);
  write_folded(graph);
  write_callgrind(graph);
  write_dot(graph, {});
  write_speedscope(graph);
  write_pprof(profile);

  ProfileSum sum;
  sum.add(profile);
  sum.add(profile);
  Profile doubled = sum.take();
  apply_filter(doubled, {.ignore = {"p*"}});
  const CallGraph doubled_graph(doubled);
  const ProfileDiff diff(graph, doubled_graph);
  diff_text(diff, {}, {}, false);
  differential_flame_graph_svg(diff);
  write_gmon(profile, profile.main_executable());
  if (!profile.recording.has_times) return;

  const EventIndex events(profile);
  for (const Span& call : kept_calls(profile)) events.during(call.thread, call.range());
  apply_filter(doubled, {.from = nanoseconds(1000), .to = profile.recording.elapsed / 2});
  write_pprof(doubled);
  Profile during = profile;
  apply_filter(during, {.during = {"*"}, .slower_than = nanoseconds(1000)});
  json_report(CallGraph(during), {}, {true, true});
}

}  // namespace sprof
