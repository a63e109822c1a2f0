#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "formats/gzip.hpp"
#include "formats/pprof/pprof.hpp"
#include "profile/filter/filter.hpp"
#include "profile/limits.hpp"
#include "profile/merge.hpp"
#include "profile/time/checkpoint.hpp"
#include "profile/timed_calls.hpp"
#include "record/profile_builder.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

// The locations of service_profile(), and its stacks of one frame each.
enum ServiceFunction : uint32_t { kHandle, kParse, kLock, kBackground };

void add_to_row(Profile& profile, SampleId row, nanoseconds time, nanoseconds length) {
  const bool is_wait = profile.samples[row].state == ThreadState::Waiting;
  profile.samples[row].values += {1, is_wait ? 0ns : length, length};
  profile.events.add({time, length.count(), row, is_wait ? kWallTime : kCpuTime}, profile.samples);
}

// For 100 ms thread 0 handles a request every 10 ms, which parses for 2 ms. The one at 50 ms then
// waits 6 ms for a lock of thread 1, which runs all the time. Thread 2 has no samples.
Profile service_profile(nanoseconds start = 1000s, bool has_trace = false) {
  Profile profile;
  Recording& recording = profile.recording;
  recording = {.clock = SampleClock::Perf, .frequency = 1000, .has_times = true};
  recording.start += start;
  recording.duration = recording.elapsed = 100ms;
  recording.cycles_per_second = 1e9;
  recording.measures[kWallTime].is_recorded = true;
  recording.shown = kWallTime;
  profile.threads = {{7, 7, "server"}, {7, 8, "background"}, {7, 9, "idle"}};
  for (const char* name : {"handle", "parse", "lock", "background"}) {
    profile.stacks.push(kEmptyStack, profile.add_marker(name));
  }
  profile.samples = {{0, kParse}, {0, kLock, ThreadState::Waiting, 1}, {1, kBackground}};
  profile.probed_functions = {{kHandle, 10, {{.exits = 10}}}, {kParse, 10, {{.exits = 10}}}};
  for (nanoseconds time = 0ms; time < 100ms; time += 1ms) {
    add_to_row(profile, 2, time + 500us, 1ms);
    if (time % 10ms < 2ms) add_to_row(profile, 0, time + 500us, 1ms);
    if (time % 10ms != 0ms) continue;
    const Span request{time, time == 50ms ? 9ms : 3ms, 0, kHandle};
    for (const Span& call : {Span{time, 2ms, 0, kParse}, request}) {
      profile.probed_functions[call.function].timing.value().durations.add(call.duration);
      if (has_trace) profile.trace.push_back(call);
    }
    if (time == 50ms) profile.slow_calls.push_back({request, {{kParse, 1, 2ms}}});
  }
  add_to_row(profile, 1, 52ms, 6ms);
  for (ProbedFunction& function : profile.probed_functions) {
    function.timing.value().complete_from = has_trace ? 0ms : 4ms;
  }
  return profile;
}

Profile through_file(const Profile& profile) {
  return read_pprof(gunzip(write_pprof(profile), kMaxFileBytes));
}

Profile filtered(Profile profile, const Filter& filter) {
  apply_filter(profile, filter);
  return profile;
}

Profile sum_of(const std::vector<Profile>& profiles) {
  ProfileSum sum;
  for (const Profile& profile : profiles) sum.add(profile);
  return sum.take();
}

using TimeByName = std::map<std::string, nanoseconds>;

TimeByName self_times(const Profile& profile) {
  TimeByName times;
  for (const Sample& sample : profile.samples) {
    times[profile.function_at(profile.stacks.leaf(sample.stack)).name] += sample.values.wall;
  }
  return times;
}

bool has_note(const Profile& profile, std::string_view words) {
  return std::ranges::any_of(profile.recording.notes, [&](const std::string& note) {
    return note.find(words) != std::string::npos;
  });
}

std::string refusal_of(const Profile& profile, const Filter& filter) try {
  filtered(profile, filter);
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace

TEST_CASE("quantiles are within 1% of the exact ones, however they were merged") {
  std::mt19937 random(1);
  std::lognormal_distribution<double> length(10, 3);
  std::vector<nanoseconds> all;
  std::array<Distribution, 3> parts;
  for (size_t index = 0; index < 10'000; ++index) {
    all.emplace_back(std::llround(length(random)));
    parts[index % 3].add(all.back());
  }
  Distribution sum;
  for (const Distribution& part : parts) sum += part;
  std::ranges::sort(all);
  CHECK(sum.count() == all.size());
  CHECK(sum.min() == all.front());
  CHECK(sum.max() == all.back());
  for (size_t percent = 1; percent < 100; ++percent) {
    const auto exact = static_cast<double>(all[percent * 100 - 1].count());
    const nanoseconds found = sum.quantile(static_cast<double>(percent) / 100);
    CHECK(static_cast<double>(found.count()) == Approx(exact).epsilon(0.01));
  }
}

TEST_CASE("a full event table halves its resolution, and loses no time") {
  // Four threads run for 50 s, in one stack for the first 10 s and then in a mix of two others.
  constexpr size_t kLimit = 8000;
  std::vector<Sample> rows;
  for (uint32_t row = 0; row < 12; ++row) rows.push_back({row % 4, row / 4});
  EventTable table(kLimit);
  size_t largest = 0;
  for (uint32_t tick = 0; tick < 50'000; ++tick) {
    const uint32_t stack = tick < 10'000 ? 0 : tick % 4 == 0 ? 1 : 2;
    for (uint32_t thread = 0; thread < 4; ++thread) {
      table.add({tick * 1ms, 1'000'000, 4 * stack + thread}, rows);
    }
    largest = std::max(largest, table.size());
  }
  CHECK(largest < kLimit * 3 / 2);
  CHECK(table.size() >= kLimit / 2);
  CHECK(table.resolution() == 32ms);
  std::array<int64_t, 4> by_thread{};
  std::array<double, 3> by_stack{};
  for (const Event& event : table) {
    by_thread[rows[event.sample].thread] += event.amount;
    by_stack[rows[event.sample].stack] += static_cast<double>(event.amount) / 4e9;
    if ((rows[event.sample].stack == 0) != (event.time < 10s)) FAIL("an event has moved");
  }
  for (const int64_t amount : by_thread) CHECK(nanoseconds(amount) == 50s);
  // Some 5,000 draws, so the standard error is 0.25 s.
  CHECK(by_stack[0] == Approx(10).margin(0.05));
  CHECK(by_stack[1] == Approx(10).margin(1));
}

TEST_CASE("a table with more threads than room for events stops halving") {
  std::vector<Sample> rows;
  EventTable table(100);
  for (uint32_t thread = 0; thread < 5000; ++thread) {
    rows.push_back({thread});
    table.add({thread * 1ms, 1, thread}, rows);
  }
  CHECK(table.size() == 5000);
  CHECK(table.resolution() < 10ms);
}

TEST_CASE("times come back from a file as they were") {
  Profile profile = service_profile(1000s, true);
  profile.samples[1].lock_holder = 2;
  profile.trace.push_back({-3s, 3100ms, 2, kHandle, true});
  profile.gauges = {{"heap", "bytes", 7, {{1ms, 500}, {9ms, 20}}}};
  const MeasureId bytes = profile.recording.add_measure({"alloc_space", "bytes", true});
  profile.samples[0].values.add(bytes, {4096, 2, 900});
  profile.events.add({3ms, 4096, 0, bytes}, profile.samples);

  const Profile again = through_file(profile);
  const auto events_of = [](const Profile& each) {
    std::vector<std::tuple<nanoseconds, int64_t, SampleId, MeasureId>> rows;
    for (const Event& event : each.events.sorted()) {
      rows.emplace_back(event.time, event.amount, event.sample, event.measure);
    }
    return rows;
  };
  CHECK(events_of(again) == events_of(profile));
  CHECK(again.threads == profile.threads);
  CHECK(kept_calls(again) == kept_calls(profile));
  CHECK(again.samples[1].lock_holder == 2);
  CHECK(again.slow_calls.at(0).callees.at(0).time == 2ms);
  CHECK(again.gauges.at(0).points.at(1).value == 20);
  CHECK(again.samples[0].values[bytes].variance == 900);
  CHECK(again.samples[0].values[bytes].samples == 2);
  CHECK(again.recording.elapsed == 100ms);
  const ProbedFunction::Timing timing =
      through_file(service_profile()).probed_functions[kHandle].timing.value();
  CHECK(timing.complete_from == 4ms);
  CHECK(timing.durations.count() == 10);
  CHECK(timing.durations.quantile(0.5) == 3ms);
  CHECK(timing.durations.max() == 9ms);
}

TEST_CASE("a damaged timeline is refused, or read within bounds") {
  const std::string whole = gunzip(write_pprof(service_profile(1000s, true)), kMaxFileBytes);
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); at += 3) {
    std::string damaged = whole;
    damaged[at] = static_cast<char>(damaged[at] ^ 0x5a);
    try {
      const Profile profile = read_pprof(damaged);
      for (const Event& event : profile.events) {
        if (event.sample >= profile.samples.size()) FAIL("an event has no row");
      }
      for (const Span& call : kept_calls(profile)) {
        if (call.thread >= profile.threads.size()) FAIL("a call has no thread");
        if (call.function >= profile.locations.size()) FAIL("a call has no function");
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > whole.size() / 3 / 4);
}

TEST_CASE("a range keeps its samples, and its part of a wait") {
  const Profile profile = service_profile();
  CHECK(self_times(filtered(profile, {.to = 55ms})) ==
        TimeByName{{"parse", 12ms}, {"lock", 3ms}, {"background", 55ms}});
  const Profile rest = filtered(profile, {.from = 55ms, .to = 1h});
  CHECK(self_times(rest) == TimeByName{{"parse", 8ms}, {"lock", 3ms}, {"background", 45ms}});
  CHECK_FALSE(rest.has_calls());
  CHECK(has_note(rest, "call counts and call times are left out"));
  CHECK(rest.slow_calls.size() == 1);
  CHECK(self_times(filtered(through_file(rest), {.from = 90ms})) ==
        TimeByName{{"parse", 2ms}, {"background", 10ms}});
}

TEST_CASE("--during keeps what the calling thread did, and says when calls are missing") {
  const Profile slow = filtered(service_profile(), {.during = {"hand*"}, .slower_than = 5ms});
  CHECK(self_times(slow) == TimeByName{{"parse", 2ms}, {"lock", 6ms}});
  CHECK_FALSE(has_note(slow, "complete only"));
  CHECK(has_note(filtered(service_profile(), {.during = {"handle"}}),
                 "complete only for calls of 4.00ms or more"));

  const Profile all = filtered(service_profile(1000s, true), {.during = {"handle"}});
  CHECK(self_times(all) == TimeByName{{"parse", 20ms}, {"lock", 6ms}});
  CHECK_FALSE(has_note(all, "complete only"));
}

TEST_CASE("a full trace gives the calls of a range") {
  const Profile part = filtered(service_profile(1000s, true), {.from = 40ms, .to = 62500us});
  const ProbedFunction& handle = part.probed_functions.at(kHandle);
  CHECK(handle.calls == 2);  // The third ends too late.
  CHECK(part.probed_functions.at(kParse).calls == 3);
  CHECK(handle.timing.value().total_cycles == 12'000'000);
  CHECK(handle.timing.value().self_cycles == 8'000'000);
  CHECK(handle.timing.value().durations.max() == 9ms);
  const std::vector<const SlowCall*> slowest = slowest_calls(part);
  REQUIRE(slowest.size() == 6);
  CHECK(slowest[1]->span.start == 40ms);
  CHECK(slowest[1]->callees.at(0).time == 2ms);
}

TEST_CASE("--slower-than alone changes no figure") {
  const Profile profile = filtered(service_profile(1000s, true), {.slower_than = 3ms});
  CHECK(profile.slow_calls.size() == 10);
  CHECK(self_times(profile) == self_times(service_profile()));
  CHECK_FALSE(profile.recording.is_filtered);
}

TEST_CASE("a time filter that cannot be answered says why") {
  Profile profile = service_profile();
  const auto says = [&](const Filter& filter, const char* words) {
    return refusal_of(profile, filter).find(words) != std::string::npos;
  };
  CHECK(says({.from = 2s}, "cannot apply --from 2s: the recording ends after 100ms"));
  CHECK(says({.from = 20ms, .to = 10ms}, "the range is empty"));
  CHECK(says({.during = {"lock"}}, "record with --time lock"));
  show_measure(profile, profile.recording.add_measure({"inuse_space", "bytes", true, true}));
  CHECK(says({.to = 10ms}, "inuse_space is the state at one moment"));
  profile.forget_times();
  CHECK(says({.to = 10ms}, "the profile has no times"));
}

TEST_CASE("added profiles line up by the wall clock, in any order") {
  Profile first = service_profile(1000s);
  Profile second = service_profile(1001s);
  first.slow_calls.push_back({{90ms, 10ms, 2, kHandle, true}});
  second.slow_calls.push_back({{-910ms + 20us, 950ms, 2, kHandle}});
  const Profile sum = through_file(sum_of({second, first}));
  CHECK(sum.recording.start == first.recording.start);
  CHECK(sum.recording.elapsed == 1100ms);
  CHECK(self_times(filtered(sum, {.from = 1050ms, .to = 1060ms})) ==
        TimeByName{{"parse", 2ms}, {"lock", 6ms}, {"background", 10ms}});
  CHECK(filtered(sum, {.from = 200ms, .to = 900ms}).samples.empty());
  CHECK(sum.probed_functions.at(0).timing.value().durations.count() == 20);
  std::vector<nanoseconds> starts;
  for (const SlowCall* call : slowest_calls(sum)) starts.push_back(call->span.start);
  CHECK(starts == std::vector<nanoseconds>{90020us, 50ms, 1050ms});

  second.forget_times();
  const Profile mixed = sum_of({first, second});
  CHECK(has_note(mixed, "only 1 of them have times"));
  CHECK(mixed.events.empty());
  CHECK(mixed.probed_functions.at(0).timing.value().durations.empty());
}

TEST_CASE("a checkpoint stays small, with all of the time and the slowest calls") {
  ProfileBuilder builder;
  const ThreadId thread = builder.thread(1, 1);
  const StackId stack = builder.with_marker(kEmptyStack, Marker::OwnWork);
  const Instant start = now();
  Profile& live = builder.profile();
  ProbedFunction::Timing timing;
  for (int tick = 0; tick < 60'000; ++tick) {
    builder.add(thread, stack, kCpuTime, {1'000'000, 1}, start + tick * 1ms);
    live.trace.push_back({tick * 1ms, tick == 0 ? 900us : 5us, thread, 0});
    timing.durations.add(tick == 0 ? 900us : 5us);
  }
  live.slow_calls = {{*live.trace.begin()}};
  live.probed_functions = {{0, 60'000, timing}};

  Profile checkpoint = live;
  shorten_for_checkpoint(checkpoint);
  CHECK(live.events.size() == 60'000);
  CHECK(checkpoint.events.size() < 12'000);
  int64_t total = 0;
  for (const Event& event : checkpoint.events) total += event.amount;
  CHECK(nanoseconds(total) == 60s);
  CHECK(checkpoint.trace.size() <= 50'000);
  CHECK(checkpoint.probed_functions[0].timing.value().complete_from > 5us);
}

}  // namespace sprof
