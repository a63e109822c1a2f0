// Feeds made-up samples to the recorder's table of events.
//   timeline_timer cost SECONDS    the CPU seconds that times add to a recording of one thread
//   timeline_timer day HOURS       records 64 threads for that long, and writes the file
#include <fmt/core.h>

#include <ctime>
#include <random>
#include <string>

#include "formats/pprof/pprof.hpp"
#include "profile/time/checkpoint.hpp"
#include "record/profile_builder.hpp"

namespace sprof {
namespace {

constexpr int64_t kRate = 997;
constexpr nanoseconds kPeriod(std::nano::den / kRate);
constexpr int64_t kSamplesPerCheckpoint = 3 * kRate;
constexpr uint32_t kStacks = 500;

class Simulation {
 public:
  explicit Simulation(int threads) {
    for (int tid = 1; tid <= threads; ++tid) builder_.thread(1, tid);
    for (uint32_t stack = 0; stack < kStacks; ++stack) {
      builder_.with_marker(kEmptyStack, fmt::format("f{}", stack));
    }
  }

  void tick(int64_t number, bool keeps_times) {
    for (ThreadId thread = 0; thread < builder_.profile().threads.size(); ++thread) {
      const Instant time = start_ + number * kPeriod + nanoseconds(random_() % 20'000);
      builder_.add(thread, static_cast<StackId>(random_() % kStacks), kCpuTime,
                   {kPeriod.count(), 1}, keeps_times ? std::optional(time) : std::nullopt);
    }
  }

  size_t write(bool is_checkpoint) const {
    Profile copy = builder_.profile();
    if (is_checkpoint) shorten_for_checkpoint(copy);
    return write_pprof(copy).size();
  }

  nanoseconds resolution() const { return builder_.profile().events.resolution(); }

 private:
  ProfileBuilder builder_;
  Instant start_ = now();
  std::minstd_rand random_{std::random_device()()};
};

double cpu_seconds_to_record(int64_t samples, bool keeps_times) {
  const std::clock_t start = std::clock();
  Simulation simulation(1);
  for (int64_t number = 1; number <= samples; ++number) {
    simulation.tick(number, keeps_times);
    if (number % kSamplesPerCheckpoint == 0) simulation.write(true);
  }
  simulation.write(false);
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

}  // namespace
}  // namespace sprof

int main(int count, char** arguments) try {
  using namespace sprof;
  if (count != 3) return 2;
  const double length = std::stod(arguments[2]);
  if (std::string_view(arguments[1]) == "cost") {
    const auto samples = static_cast<int64_t>(length * kRate);
    const double with_times = cpu_seconds_to_record(samples, true);
    fmt::print("{}\n", with_times - cpu_seconds_to_record(samples, false));
    return 0;
  }
  Simulation simulation(64);
  const auto ticks = static_cast<int64_t>(length * 3600 * kRate);
  for (int64_t number = 0; number < ticks; ++number) simulation.tick(number, true);
  fmt::print("{} {}\n", simulation.resolution().count(), simulation.write(false));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
