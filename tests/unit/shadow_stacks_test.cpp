#include "probes/runtime/timing/shadow_stacks.hpp"

#include <random>

#include "call_replay.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

TEST_CASE("the probes' own cost is taken out of callee and caller") {
  Replay replay({.inside = 10, .outside = 20});
  replay.enter(1000, 1, 900);
  replay.enter(1000 + 15 + 100, 2, 800);
  replay.leave(1115 + 10 + 50, 2, 800);
  replay.leave(1175 + 15 + 7, 1, 900);
  const auto times = replay.at(2000);
  CHECK(times[2].total == 50);
  CHECK(times[1].self == 107);
  CHECK(times[1].total == 157);
}

TEST_CASE("a counter that steps back is discarded and counted") {
  Replay replay;
  replay.enter(1000, 1, 900);
  replay.leave(400, 1, 900);
  const auto tally = replay.stacks.take(2000, true);
  CHECK(tally.backward_steps == 1);
  CHECK(tally.functions[1].total == 0);
  CHECK(tally.functions[1].exits == 1);
}

TEST_CASE("time spent waiting for us is nobody's") {
  Replay replay;
  replay.enter(100, 1, 900);
  replay.event(EventKind::Stall, 130, 0, 0);
  replay.leave(9000, 1, 900);
  CHECK(replay.at(9999)[1].total == 30);
}

TEST_CASE("an indirect jump is an exit only if it leaves the function") {
  Replay replay;
  replay.enter(100, 1, 900);
  replay.event(EventKind::IndirectJump, 110, 1, 900, 0x150);
  replay.event(EventKind::IndirectJump, 125, 1, 900, 0x200);
  CHECK(replay.at(999)[1].total == 25);
}

TEST_CASE("open frames are counted up to each reading, once") {
  Replay replay;
  replay.enter(100, 1, 900);
  replay.enter(110, 1, 800);
  CHECK(replay.at(150)[1].total == 50);
  replay.leave(160, 1, 800);
  replay.leave(170, 1, 900);
  CHECK(replay.at(999)[1].total == 20);
}

TEST_CASE("a frame that a coroutine takes to another thread exits once, with all its time") {
  const bool first_thread_goes_on = GENERATE(false, true);
  Replay replay;
  replay.enter(100, 1, 9000000);
  replay.enter(110, 2, 500);
  if (first_thread_goes_on) replay.leave(120, 1, 9000000);
  replay.thread = &replay.stacks.add_stack({1, 2});
  replay.enter(300, 3, 7000000);
  replay.leave(310, 2, 500);
  const auto times = replay.at(400);
  CHECK(times[2].exits == 1);
  CHECK(times[2].total == 200);
  CHECK(times[3].exits == 0);
}

TEST_CASE("however frames are abandoned, each exits once and self times add up to the total") {
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  Replay replay;
  uint64_t time = 100;
  int64_t entries = 1;
  std::vector<uint64_t> live{1000000};
  replay.enter(time, 1, live.back());
  for (int turn = 0; turn < 5000; ++turn) {
    time += random() % 50;
    if (random() % 20 == 0) live.resize(1 + random() % live.size());
    if (live.size() == 1 || random() % 2 == 0) {
      live.push_back(live.back() - 16);
      replay.enter(time, static_cast<ProbeId>(2 + random() % 2), live.back());
      ++entries;
    } else {
      replay.leave(time, 2, live.back());
      live.pop_back();
    }
  }
  replay.leave(time, 1, live.front());
  const auto times = replay.at(time);
  CHECK(times[1].exits + times[2].exits + times[3].exits == entries);
  CHECK(times[1].self + times[2].self + times[3].self == times[1].total);
  CHECK(times[1].total == static_cast<int64_t>(time - 100));
  CHECK(times[2].total <= times[1].total);
}

}  // namespace
}  // namespace sprof
