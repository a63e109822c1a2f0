#include <random>

#include "call_replay.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

using Lengths = std::vector<int64_t>;

// Of the calls in the order of their starts.
Lengths lengths_kept(const Profile& profile) {
  Lengths lengths;
  for (const Span& span : kept_calls(profile)) lengths.push_back(span.duration.count());
  return lengths;
}

Lengths lengths_traced(Profile profile) {
  profile.slow_calls.clear();
  return lengths_kept(profile);
}

const ProbedFunction::Timing& timing_in(const Profile& profile, ProbeId id) {
  return profile.probed_functions[id - 1].timing.value();
}

bool has_note_with(const Profile& profile, std::string_view text) {
  return std::ranges::any_of(profile.recording.notes, [&](const std::string& note) {
    return note.find(text) != std::string::npos;
  });
}

TEST_CASE("the cycle clock follows a system clock whose rate changes, for days") {
  std::mt19937 random(1);
  constexpr uint64_t kStep = 700'000'000;  // A quarter of a second.
  uint64_t cycles = uint64_t{1} << 55;
  nanoseconds time = std::chrono::hours(1000);
  CycleClock clock({cycles, time});
  nanoseconds worst{};
  for (int step = 0; step < 3 * 86400 * 4; ++step) {
    const nanoseconds half(125'000'000 + (step / 1000 % 3 - 1) * 62'500);  // NTP's 500 ppm.
    cycles += kStep;
    time += 2 * half;
    if (clock.is_stale_at(cycles)) clock.follow({cycles, time + nanoseconds(random() % 100)});
    worst = std::max(worst, abs(clock.time_of(cycles - kStep / 2) - Instant(time - half)));
  }
  CHECK(worst < std::chrono::microseconds(1));

  clock.follow({1000, time + std::chrono::seconds(1)});  // A suspend has reset the counter.
  CHECK(abs(clock.time_of(1000 + kStep) - Instant(time + std::chrono::milliseconds(1250))) <
        std::chrono::microseconds(200));
}

TEST_CASE("the hundred slowest calls are kept, with the length from which that is all of them") {
  Replay replay;
  for (uint64_t turn = 0; turn < 1000; ++turn) {
    replay.call(10000 * (turn + 1), 10000 * (turn + 1) + 1 + turn * 7 % 1000, 1, 900);
  }
  replay.call(20'000'000, 20'000'005, 2, 900);
  const Profile profile = replay.dump(30'000'000);
  const auto slowest = slowest_calls(profile);
  REQUIRE(slowest.size() == 101);
  CHECK(slowest[0]->span.duration.count() == 1000);
  CHECK(slowest[99]->span.duration.count() == 901);
  CHECK(timing_in(profile, 1).complete_from.count() == 901);
  CHECK(timing_in(profile, 1).durations.count() == 1000);
  CHECK(timing_in(profile, 2).complete_from.count() == 0);
  CHECK(profile.trace.empty());
}

TEST_CASE("a slow call has its direct callees, also under recursion") {
  Replay replay;
  replay.enter(100, 1, 900);
  replay.call(110, 120, 2, 800);
  replay.enter(130, 1, 800);
  replay.call(140, 145, 2, 700);
  replay.call(150, 151, 3, 700);
  replay.leave(160, 1, 800);
  replay.call(170, 190, 2, 800);
  replay.leave(200, 1, 900);
  const Profile profile = replay.dump(999);
  const std::vector<CalleeTime>& callees = slowest_calls(profile)[0]->callees;
  REQUIRE(callees.size() == 2);
  CHECK(std::tuple(callees[0].function, callees[0].calls, callees[0].time.count()) ==
        std::tuple(replay.entry(2), 2, 30));
  CHECK(std::tuple(callees[1].function, callees[1].calls, callees[1].time.count()) ==
        std::tuple(replay.entry(1), 1, 30));
  CHECK(lengths_kept(profile) == Lengths{100, 10, 30, 5, 1, 20});
}

TEST_CASE("a wait for us does not make a call slow, and its caller shows it as ours") {
  Replay replay;
  replay.enter(100, 1, 900);
  replay.enter(110, 2, 800);
  replay.event(EventKind::Stall, 130, 0, 0);
  replay.leave(9130, 2, 800);
  replay.leave(9200, 1, 900);
  const Profile profile = replay.dump(9999);
  CHECK(lengths_kept(profile) == Lengths{9100, 20});
  const CalleeTime ours = slowest_calls(profile)[0]->callees.back();
  CHECK(ours.function == replay.live.marker(Marker::OwnWork));
  CHECK(ours.time.count() == 9000);
  CHECK(has_note_with(profile, "over 5% in 1 of the functions"));
}

TEST_CASE("an open call is listed with its time so far, and counts once it has returned") {
  Replay replay({}, TraceSettings::every_call());
  replay.enter(100, 1, 900);
  replay.dump(200);
  const Profile during = replay.dump(300);
  CHECK(lengths_traced(during) == Lengths{200});
  CHECK(during.slow_calls.at(0).span.is_open);
  CHECK(timing_in(during, 1).durations.empty());
  CHECK(has_note_with(during, "1 of the timed calls had not returned"));

  replay.leave(400, 1, 900);
  const Profile after = replay.dump(500);
  CHECK(after.trace.size() == 1);
  REQUIRE(after.slow_calls.size() == 1);
  CHECK_FALSE(after.slow_calls[0].span.is_open);
  CHECK(timing_in(after, 1).durations.max().count() == 300);
  CHECK(after.recording.notes.empty());
}

TEST_CASE("calls that end during a pause are not counted") {
  Replay replay;
  replay.enter(100, 1, 900);
  replay.at(200);
  replay.catalog.is_recording = false;
  replay.leave(300, 1, 900);
  replay.call(310, 320, 2, 900);
  replay.enter(330, 3, 900);
  replay.at(400);
  replay.catalog.is_recording = true;
  replay.leave(500, 3, 900);
  const Profile profile = replay.dump(600);
  CHECK(lengths_kept(profile) == Lengths{100, 170});
  CHECK(timing_in(profile, 1).durations.empty());
  CHECK(timing_in(profile, 3).durations.count() == 1);
}

TEST_CASE("a call that throws ends at the catch, and one that vanishes is reported as inferred") {
  Replay replay;
  for (const uint64_t start : {1000U, 2000U, 3000U}) {
    replay.enter(start, 1, 800);
    replay.event(EventKind::Unwind, start + 50, 0, 700, 900);
  }
  CHECK(replay.dump(3500).recording.notes.empty());
  replay.enter(4000, 1, 800);
  replay.call(4070, 4071, 2, 800);
  const Profile profile = replay.dump(5000);
  CHECK(lengths_kept(profile) == Lengths{50, 50, 50, 70, 1});
  CHECK(timing_in(profile, 1).durations.count() == 4);
  CHECK(has_note_with(profile, "1 of the timed calls left without a return"));
}

TEST_CASE("a coroutine's call is one call, whatever was dumped while it was suspended") {
  Replay replay({}, TraceSettings::every_call());
  replay.enter(100, 1, 500);
  replay.enter(110, 2, 400);
  replay.call(120, 125, 3, 9000000);
  replay.dump(200);
  replay.thread = &replay.stacks.add_stack({1, 2});
  replay.leave(310, 2, 400);
  replay.leave(350, 1, 500);
  replay.stacks.finish();
  const Profile profile = replay.dump(400);
  CHECK(profile.trace.size() == 3);
  CHECK(lengths_traced(profile) == Lengths{250, 200, 5});
  const CalleeTime callee = slowest_calls(profile)[0]->callees.at(0);
  CHECK(std::tuple(callee.calls, callee.time.count()) == std::tuple(1, 200));
  CHECK(profile.recording.notes.empty());
}

TEST_CASE("a full trace keeps its first calls and says what it dropped") {
  Replay replay({}, TraceSettings{.most_calls = 3});
  for (uint64_t turn = 1; turn <= 200; ++turn) replay.call(1000 * turn, 1001 * turn, 1, 900);
  const Profile profile = replay.dump(999999);
  CHECK(lengths_traced(profile) == Lengths{1, 2, 3});
  CHECK(has_note_with(profile, "197 were dropped"));
  CHECK(timing_in(profile, 1).complete_from.count() == 101);
}

TEST_CASE("the flight recorder keeps short calls only inside the innermost slow ones") {
  Replay replay({}, TraceSettings::flight_recorder(nanoseconds(100)));
  replay.enter(1000, 1, 900);
  replay.call(1010, 1011, 3, 800);
  replay.enter(1100, 2, 800);
  replay.call(1110, 1112, 3, 700);
  replay.leave(1200, 2, 800);
  replay.enter(1300, 2, 800);
  replay.call(1310, 1313, 3, 700);
  replay.leave(1399, 2, 800);
  CHECK(lengths_traced(replay.dump(1500)) == Lengths{500, 100, 2});
  replay.leave(2000, 1, 900);
  CHECK(lengths_traced(replay.dump(2500)) == Lengths{1000, 100, 2});
}

TEST_CASE("the flight recorder is bounded, inside a call and over time") {
  Replay replay({}, TraceSettings{nanoseconds(100), 10000});
  uint64_t time = 1000;
  for (int slow = 0; slow < 15; ++slow) {
    replay.enter(++time, 1, 900);
    for (int inner = 0; inner < (slow == 0 ? 1000 : 1001); ++inner, time += 10)
      replay.call(time + 1, time + 2, 2, 800);
    replay.leave(time, 1, 900);
  }
  const Profile profile = replay.dump(time);
  CHECK(profile.trace.size() == 15 * 1001 - 2 * 4096);
  CHECK(has_note_with(profile, "8192 were dropped"));
  CHECK(has_note_with(profile, "in 14 of the slow calls"));
}

}  // namespace
}  // namespace sprof
