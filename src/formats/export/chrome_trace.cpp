#include "formats/export/exports.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "profile/activity/time_slices.hpp"
#include "profile/breakdowns.hpp"
#include "profile/timed_calls.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr size_t kLargestTrace = size_t{1} << 30;  // Already more than a browser opens.
constexpr int64_t kMostResampled = 1'000'000;
constexpr int kFirstMadeUpId = 10'000'000;  // The kernel's end at 2^22.

std::string trace_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

// Exact, so that a span never seems to outlast its parent.
std::string microseconds_text(nanoseconds time) {
  const int64_t count = std::max<int64_t>(time.count(), 0);
  return fmt::format("{}.{:03}", count / 1000, count % 1000);
}

class ChromeTraceWriter {
 public:
  explicit ChromeTraceWriter(const CallGraph& graph) : graph_(graph), profile_(graph.profile()) {
    for (const CallGraph::Node& node : graph.nodes())
      quoted_names_.push_back(trace_json(node.name));
  }

  std::string write() && {
    std::vector<std::vector<Span>> calls(profile_.threads.size());
    for (const Span& call : kept_calls(profile_)) calls[call.thread].push_back(call);
    const std::vector<std::vector<Event>> events = events_by_thread(profile_);
    const auto active =
        std::ranges::count_if(events, [](const auto& each) { return !each.empty(); });
    resampling_period_ =
        std::max<nanoseconds>(1ms, std::chrono::ceil<std::chrono::microseconds>(
                                       profile_.recording.elapsed / kMostResampled * active));

    text_ = R"({"displayTimeUnit":"ms","traceEvents":[)";
    for (ThreadId thread = 0; thread < profile_.threads.size(); ++thread) {
      if (!calls[thread].empty() || !events[thread].empty())
        add_thread(profile_.threads[thread], calls[thread], events[thread]);
    }
    for (const Gauge& gauge : profile_.gauges) add_gauge(gauge);
    const nlohmann::json about = {
        {"command", profile_.recording.command},
        {"notes", profile_.recording.notes},
        {"start_unix_seconds",
         to_seconds(nanoseconds(profile_.recording.start.time_since_epoch()).count())}};
    text_ += "\n],\n\"otherData\":" + trace_json(about) + "}\n";
    return std::move(text_);
  }

 private:
  struct Track {
    int pid = 0;
    int tid = 0;
  };

  // `rest` is further members, each after a comma.
  void add(Track track, char phase, const std::string& quoted_name, nanoseconds time,
           const std::string& rest) {
    text_ += fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},"ts":{}{}}})",
                         text_.ends_with('[') ? "\n" : ",\n", phase, quoted_name, track.pid,
                         track.tid, microseconds_text(time), rest);
    if (text_.size() > kLargestTrace) {
      throw Error("the trace would be over 1 GiB; narrow it with --from and --to, or --thread");
    }
  }

  void add_metadata(Track track, const char* name, const nlohmann::json& arguments) {
    add(track, 'M', trace_json(name), {}, ",\"args\":" + trace_json(arguments));
  }

  void add_span(Track track, CallGraph::NodeId function, TimeRange range, const char* category,
                const std::string& rest = "") {
    range.start = std::max(range.start, 0ns);
    add(track, 'X', quoted_names_[function], range.start,
        fmt::format(R"(,"dur":{},"cat":"{}"{})", microseconds_text(range.end - range.start),
                    category, rest));
  }

  // Viewers know a track by its ids alone, which the machines of a merged profile may share.
  int unused_id(std::set<int>& used, int wanted) {
    return wanted > 0 && used.insert(wanted).second ? wanted : next_made_up_id_++;
  }

  int process_id(int pid, const Labels& labels) {
    const auto [process, is_new] = pids_.try_emplace({pid, labels});
    if (is_new) process->second = unused_id(used_pids_, pid);
    return process->second;
  }

  Track new_track(const ProfiledThread& thread, int wanted_tid, const std::string& name) {
    const bool is_new = !pids_.contains({thread.pid, thread.labels});
    const Track track{process_id(thread.pid, thread.labels), unused_id(used_tids_, wanted_tid)};
    if (is_new)
      add_metadata(track, "process_name",
                   {{"name", thread.process_name + label_text(thread.labels)}});
    add_metadata(track, "thread_name", {{"name", name}});
    add_metadata(track, "thread_sort_index", {{"sort_index", track_count_++}});
    return track;
  }

  void add_thread(const ProfiledThread& thread, std::vector<Span>& calls,
                  const std::vector<Event>& events) {
    const Track track = new_track(thread, thread.tid, name_to_show(thread));
    std::ranges::stable_sort(
        calls, {}, [](const Span& call) { return std::pair(call.start, -call.duration); });
    for (const Span& call : calls) {
      add_span(track, graph_.node_at(call.function), call.range(), "call",
               call.is_open ? detail("had not returned") : "");
    }
    if (!profile_.recording.measures_time()) return add_instants(track, events);
    const std::vector<TimeSlice> slices = slices_of(profile_, events);
    if (slices.empty()) return;
    add_resampled(track, slices);
    // Spans on one track must nest, and sampled ones do not end where exact ones do.
    add_flame_chart(
        calls.empty() ? track : new_track(thread, 0, thread_title(thread) + " (samples)"), slices);
  }

  void add_flame_chart(Track track, const std::vector<TimeSlice>& slices) {
    struct Box {
      CallGraph::NodeId function = 0;
      TimeRange range;
      ThreadId lock_holder = kNoThread;
    };
    std::vector<Box> boxes;  // A caller comes before its callees, as viewers want among equals.
    std::vector<size_t> open;
    for (const TimeSlice& slice : slices) {
      const Sample& sample = profile_.samples[slice.sample];
      const std::vector<CallGraph::NodeId> path = path_of(graph_, sample.stack);
      for (size_t depth = 0; depth < path.size(); ++depth) {
        const Box box{path[depth], slice.range,
                      depth + 1 == path.size() ? sample.lock_holder : kNoThread};
        Box* before = depth < open.size() ? &boxes[open[depth]] : nullptr;
        if (before != nullptr && before->function == box.function &&
            before->lock_holder == box.lock_holder && before->range.end == box.range.start) {
          before->range.end = box.range.end;
        } else {
          open.resize(depth);
          open.push_back(boxes.size());
          boxes.push_back(box);
        }
      }
    }
    for (const Box& box : boxes) {
      add_span(track, box.function, box.range, "sample",
               box.lock_holder == kNoThread
                   ? ""
                   : detail("lock held by " + thread_title(profile_.threads[box.lock_holder])));
    }
  }

  static std::string detail(const std::string& text) {
    return ",\"args\":" + trace_json({{"detail", text}});
  }

  // The Firefox Profiler takes stacks only from V8's events, and counts each sample alike. So this
  // repeats the flame chart at even steps. Its nodes are numbered from 1 across all threads.
  void add_resampled(Track track, const std::vector<TimeSlice>& slices) {
    nlohmann::json nodes = nlohmann::json::array();
    std::map<std::pair<size_t, std::string_view>, size_t> ids;
    const auto child = [&](size_t parent, std::string_view name) {
      const auto [entry, is_new] = ids.try_emplace({parent, name}, node_count_ + 1);
      if (!is_new) return entry->second;
      nodes.push_back({{"id", ++node_count_},
                       {"callFrame", {{"functionName", name}, {"url", ""}, {"scriptId", 0}}}});
      if (parent != 0) nodes.back()["parent"] = parent;
      return entry->second;
    };
    const size_t root = child(0, "(root)");
    const size_t idle = child(root, "(idle)");
    std::vector<size_t> samples;
    const nanoseconds start = slices.front().range.start;
    nanoseconds next = start;
    for (const TimeSlice& slice : slices) {
      for (; next < slice.range.start; next += resampling_period_) samples.push_back(idle);
      if (next >= slice.range.end) continue;
      size_t leaf = root;
      for (const CallGraph::NodeId function :
           path_of(graph_, profile_.samples[slice.sample].stack)) {
        leaf = child(leaf, graph_.nodes()[function].name);
      }
      for (; next < slice.range.end; next += resampling_period_) samples.push_back(leaf);
    }
    std::vector<int64_t> steps(samples.size(), resampling_period_ / 1us);
    steps.front() = 0;
    const auto members = [&](const nlohmann::json& data) {
      return fmt::format(
          R"(,"cat":"disabled-by-default-v8.cpu_profiler","id":"{:#x}","args":{{"data":{}}})", root,
          trace_json(data));
    };
    add(track, 'P', "\"Profile\"", start, members({{"startTime", start / 1us}}));
    add(track, 'P', "\"ProfileChunk\"", start,
        members({{"cpuProfile", {{"nodes", std::move(nodes)}, {"samples", samples}}},
                 {"timeDeltas", steps}}));
  }

  // An allocation or a page fault has no length.
  void add_instants(Track track, const std::vector<Event>& events) {
    const std::string& measure = profile_.recording.measure().name;
    for (const Event& event : events) {
      const std::vector<CallGraph::NodeId> path =
          path_of(graph_, profile_.samples[event.sample].stack);
      if (path.empty()) continue;
      std::string stack;
      for (const CallGraph::NodeId function : path)
        stack += (stack.empty() ? "" : " > ") + graph_.nodes()[function].name;
      add(track, 'i', quoted_names_[path.back()], event.time,
          R"(,"s":"t","cat":"sample","args":)" +
              trace_json({{measure, event.amount}, {"detail", stack}}));
    }
  }

  void add_gauge(const Gauge& gauge) {
    const int pid = process_id(gauge.pid, profile_.label_sets[gauge.labels]);
    for (const auto& point : gauge.points) {
      add({pid, pid}, 'C', trace_json(gauge.name), point.time,
          ",\"args\":" + trace_json({{gauge.unit, point.value}}));
    }
  }

  const CallGraph& graph_;
  const Profile& profile_;
  std::vector<std::string> quoted_names_;
  nanoseconds resampling_period_{};
  std::string text_;
  std::map<std::pair<int, Labels>, int> pids_;
  std::set<int> used_pids_;
  std::set<int> used_tids_;
  int next_made_up_id_ = kFirstMadeUpId;
  int track_count_ = 0;
  size_t node_count_ = 0;
};

}  // namespace

std::string write_chrome_trace(const CallGraph& graph) {
  return ChromeTraceWriter(graph).write();
}

}  // namespace sprof
