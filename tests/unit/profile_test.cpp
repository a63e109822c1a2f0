#include <fmt/core.h>

#include <random>
#include <set>

#include "formats/folded.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/gzip.hpp"
#include "formats/pprof/pprof.hpp"
#include "profile/compare/diff.hpp"
#include "profile/limits.hpp"
#include "profile/merge.hpp"
#include "profile/names.hpp"
#include "report/json/json.hpp"
#include "report/text/summary.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

// Six functions in one module, calling one another at random, recursion included.
Profile random_profile(unsigned seed) {
  std::mt19937 random(seed);
  Profile profile;
  profile.recording = {.command = "app",
                       .clock = SampleClock::Perf,
                       .unwinder = StackMethod::Cfi,
                       .frequency = 1000};
  profile.modules.push_back(
      {"/bin/app", "ab12", 8, {ElfAddress(0x1000), ElfAddress(0x2000)}, 0x1000, true});
  profile.threads = {{1, 1, "main", "app"}, {1, 2, "worker", "app"}};
  for (uint32_t id = 0; id < 6; ++id) {
    const ElfAddress start(0x1000 + 0x100 * id);
    const std::string name = fmt::format("f{}", id);
    profile.functions.push_back({name, name, "app.c", 10 * id + 1, 0, start});
    profile.locations.push_back({0, start + 7, {{id, 10 * id + 2}}});
  }
  for (int sample = 0; sample < 60; ++sample) {
    StackId stack = kEmptyStack;
    for (auto depth = 1 + random() % 8; depth > 0; --depth) {
      stack = profile.stacks.push(stack, static_cast<LocationId>(random() % 6));
    }
    const uint64_t count = 1 + random() % 9;
    profile.samples.push_back({static_cast<ThreadId>(random() % 2),
                               stack,
                               ThreadState::Running,
                               kNoThread,
                               {count, nanoseconds(count * (500'000 + random() % 1'000'000))}});
  }
  return profile;
}

}  // namespace

TEST_CASE("a sample counts once towards each function and edge on its stack") {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Profile profile = random_profile(seed);
    const CallGraph graph(profile);
    using Pair = std::pair<CallGraph::NodeId, CallGraph::NodeId>;
    std::map<CallGraph::NodeId, int64_t> totals;
    std::map<Pair, int64_t> edges;
    for (const Sample& sample : profile.samples) {
      std::set<CallGraph::NodeId> seen;
      std::set<Pair> seen_edges;
      for (StackId at = sample.stack; at != kEmptyStack; at = profile.stacks.caller(at)) {
        seen.insert(graph.leaf_of(at));
        const StackId caller = profile.stacks.caller(at);
        if (caller != kEmptyStack) seen_edges.insert({graph.leaf_of(caller), graph.leaf_of(at)});
      }
      for (const CallGraph::NodeId node : seen) totals[node] += sample.values.cpu.count();
      for (const Pair& edge : seen_edges) edges[edge] += sample.values.cpu.count();
    }
    for (const auto& [node, total] : totals) REQUIRE(graph.nodes()[node].total.weight == total);
    REQUIRE(graph.edges().size() == edges.size());
    for (const CallGraph::Edge& edge : graph.edges()) {
      REQUIRE(edge.cost.weight == edges.at({edge.caller, edge.callee}));
    }
  }
}

TEST_CASE("a profile comes back from pprof as it was") {
  Profile profile = random_profile(1);
  profile.recording.labels = {{"pid", "a=b"}, {"rank", "3"}};
  profile.recording.kernel_cpu = 5s;
  profile.recording.cycles_per_second = 2.5e9;
  profile.recording.notes = {"one", "two\nlines"};
  profile.gaps = {{"[lost samples]", {.cpu = 3ms}}};
  profile.arcs = {{0, 1, uint64_t{1} << 40, 77}, {2, 1, 5}};
  profile.probed_functions = {{1, 9, {{1, 2, 3, 4, 5, true}}}, {3, 0}};
  profile.histogram.add_region(0, profile.modules[0].code, 65536);
  profile.histogram.count(0, ElfAddress(0x1234));
  profile.histogram.count(0, ElfAddress(1));

  const Profile again = read_pprof(gunzip(write_pprof(profile), kMaxFileBytes));
  const JsonExtras everything{true, true};
  CHECK(json_report(CallGraph(again), {}, everything) ==
        json_report(CallGraph(profile), {}, everything));
  CHECK(again.functions[4].start == profile.functions[4].start);
}

TEST_CASE("timed cycles add up as time when machines count them at different rates") {
  ProfileSum sum;
  for (const double rate : {2e9, 4e9}) {
    Profile profile = random_profile(2);
    profile.recording.cycles_per_second = rate;
    profile.probed_functions = {{0, 10, {{.total_cycles = static_cast<uint64_t>(rate)}}}};
    sum.add(profile);
  }
  const Profile total = sum.take();
  const CallGraph graph(total);
  const CallGraph::Node& node = graph.nodes()[graph.node_at(0)];
  CHECK(node.calls == 20);
  CHECK(graph.seconds_of_cycles(node.timing.value().total_cycles) == Approx(2));
  CHECK(graph.totals().weight() == 2 * totals_of(random_profile(2)).weight());
}

TEST_CASE("gmon ticks add up to the time, and large counts repeat records") {
  Profile profile = random_profile(3);
  profile.samples[0].values.cpu = 200s;
  profile.arcs = {{0, 1, (uint64_t{1} << 33) + 5}};
  for (const unsigned word_size : {4U, 8U}) {
    profile.modules[0].word_size = word_size;
    const GmonFile file = read_gmon(write_gmon(profile, 0), word_size, profile.modules[0].code);
    double ticks = 0;
    for (const GmonFile::Bins& bins : file.histograms) {
      CHECK(bins.range.size() == 2 * bins.ticks.size());
      for (const uint16_t count : bins.ticks) ticks += count;
    }
    CHECK(ticks ==
          Approx(static_cast<double>(totals_of(profile).weight()) / 1e6).epsilon(0).margin(0.5));
    uint64_t calls = 0;
    for (const GmonFile::Arc& arc : file.arcs) calls += arc.calls;
    CHECK(calls == profile.arcs[0].calls);
  }
}

TEST_CASE("diff rarely mistakes sampling noise for change") {
  std::mt19937 random(4);
  const auto sampled = [&](double factor_of_first) {
    std::string text;
    for (int function = 0; function < 40; ++function) {
      std::poisson_distribution<int> samples(function == 0 ? 200 * factor_of_first
                                                           : 5.0 * function);
      text += fmt::format("f{} {}\n", function, samples(random));
    }
    return read_folded(text, 1000);
  };
  int rounds_with_false_flags = 0;
  for (int round = 0; round < 100; ++round) {
    const Profile before = sampled(1);
    const Profile after = sampled(2);
    const CallGraph graph_before(before);
    const CallGraph graph_after(after);
    const ProfileDiff diff(graph_before, graph_after);
    const auto ranked = diff.ranked(SortKey::Self);
    REQUIRE(ranked[0]->name == "f0");
    REQUIRE(diff.exceeds_noise(ranked[0]->self));
    if (diff.exceeds_noise(ranked[1]->self)) ++rounds_with_false_flags;
  }
  CHECK(rounds_with_false_flags <= 5);  // About one is expected.
}

TEST_CASE("the summary says where unseen time went") {
  Profile profile = random_profile(5);
  const auto summary = [&] {
    return recording_summary(profile, {"my run", "my run.pb.gz", "/bin/app"}, {});
  };
  const auto says = [&](const char* text) { return summary().find(text) != std::string::npos; };
  profile.recording.duration = 1s;
  profile.recording.kernel_cpu = 900ms;
  CHECK(says("sprof report 'my run'"));
  CHECK_FALSE(says("note:"));
  profile.recording.duration = 60s;
  CHECK(says("--wall"));
  profile.gaps = {{"[unsampled system time]", {.cpu = 5s}}};
  CHECK(says("of the time is [unsampled system time]; --clock ptrace"));
}

TEST_CASE("short names drop what does not identify a function") {
  const std::map<std::string, std::string> cases = {
      {"ns::Box<std::pair<int, int> >::get(int) const &", "ns::Box::get"},
      {"int a<int>(int) | int a<long>(int) | A::operator|(A) | [3 more]",
       "a | A::operator| | [3 more]"},
      {"std::vector<int> make<int>(int)", "make"},
      {"(anonymous namespace)::Parser::run[abi:cxx11](char const*)", "Parser::run"},
      {"main::{lambda(int, char)#2}::operator()(int, char) const", "main::{lambda#2}::operator()"},
      {"f(int)::{lambda()#1}::operator()() const", "f::{lambda#1}::operator()"},
      {"operator<< <char>(std::ostream&, X<char> const&)", "operator<<"},
      {"A::operator<(A const&) const", "A::operator<"},
      {"A<int>::operator->() const", "A::operator->"},
      {"operator new[](unsigned long)", "operator new[]"},
      {"non-virtual thunk to A<int>::f()", "non-virtual thunk to A::f"},
      {"Less<(1>2)>::f(void (*)(int))", "Less::f"},
      {"puts(char const*)@plt", "puts@plt"},
      {"core::ptr::drop_in_place<alloc::string::String>::h0123456789abcdef",
       "core::ptr::drop_in_place"},
      {"<alloc::vec::Vec<T> as core::ops::Drop>::drop",
       "<alloc::vec::Vec<T> as core::ops::Drop>::drop"},
      {"std::__cxx11::basic_string<char>::compare(char const*) const",
       "std::basic_string::compare"},
      {"main.(*Tree).Insert", "main.(*Tree).Insert"},
      {"slices.Sort[go.shape.int]", "slices.Sort[go.shape.int]"},
      {"handler (app.py:12)", "handler (app.py:12)"},
      {"unclosed<int", "unclosed<int"}};
  for (const auto& [full, expected] : cases) CHECK(short_name(full) == expected);
  CHECK(short_name("A<int>::f(char) const", Parameters::Keep) == "A::f(char) const");
}

}  // namespace sprof
