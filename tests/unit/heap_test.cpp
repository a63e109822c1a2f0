#include <cmath>

#include "heap/heap_ledger.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

// Does what a stub and its trap do, for one thread.
class CountedAllocations {
 public:
  explicit CountedAllocations(ByteSampler& sampler) : sampler_(sampler) { arm(); }

  // Skips from one sample to the next among `count` blocks of one size.
  HeapEstimate allocate(uint64_t size, uint64_t count) {
    HeapEstimate sum;
    const size_t size_class = HeapTables::size_class_of(size);
    for (;; arm()) {
      const uint64_t until_sample = (countdowns_[size_class] + size) / (size + 1);
      if (until_sample > count) break;
      count -= until_sample;
      const SampleOdds odds = sampler_.take(size, drawn_with_);
      sum.add(HeapEstimate::of(size, odds.actual, odds.dither));
    }
    countdowns_[size_class] -= count * (size + 1);
    return sum;
  }

  void arm() {
    drawn_with_ = sampler_.intervals();
    countdowns_ = sampler_.draw_countdowns();
  }

 private:
  ByteSampler& sampler_;
  ByteSampler::Intervals drawn_with_{};
  HeapTables::Countdowns countdowns_{};
};

AllocationSite site_numbered(uint64_t number) {
  return {.frames = {{0, ElfAddress(number), true}}};
}

HeapLedger::Row row_numbered(const HeapLedger& ledger, uint64_t number) {
  for (const HeapLedger::Row& row : ledger.rows()) {
    if (row.site == site_numbered(number)) return row;
  }
  throw std::out_of_range("no such row");
}

TEST_CASE(
    "heap estimates are unbiased, and their errors are true, also while the interval widens") {
  constexpr int kRuns = 60;
  for (const uint64_t size : {uint64_t{0}, uint64_t{40}, uint64_t{500'000}, uint64_t{3'000'000}}) {
    const uint64_t count = uint64_t{20'000'000'000} / (size + 1);
    double sum = 0;
    double squares = 0;
    for (uint64_t seed = 0; seed < kRuns; ++seed) {
      ByteSampler sampler(std::nullopt, seed);
      const Value blocks = CountedAllocations(sampler).allocate(size, count).blocks;
      REQUIRE(blocks.samples < 3600);
      const double deviation = (double(blocks.amount) - double(count)) / std::sqrt(blocks.variance);
      sum += deviation;
      squares += deviation * deviation;
    }
    CAPTURE(size, sum, squares);
    CHECK(std::abs(sum) < 4 * std::sqrt(kRuns));
    CHECK(std::abs(squares / kRuns - 1) < 0.7);
  }
}

TEST_CASE("only the busy class of sizes widens, and it narrows again") {
  ByteSampler sampler(std::nullopt, 1);
  CountedAllocations allocations(sampler);
  allocations.allocate(100, 100'000);
  allocations.allocate(1 << 20, 1'000'000);
  CHECK(sampler.intervals()[HeapTables::size_class_of(100)] == ByteSampler::kDefaultInterval);
  CHECK(sampler.intervals()[HeapTables::size_class_of(1 << 20)] > 1 << 30);
  for (int ticks = 0; ticks < 100; ++ticks) sampler.let_time_pass(50ms);
  CHECK(std::ranges::max(sampler.intervals()) == ByteSampler::kDefaultInterval);
  CHECK(std::ranges::max(sampler.widest_intervals()) > 1 << 30);
}

TEST_CASE("a steady flood is sampled some 300 times a second") {
  ByteSampler sampler(std::nullopt, 1);
  CountedAllocations allocations(sampler);
  uint64_t samples = 0;
  for (int ticks = 0; ticks < 2000; ++ticks) {
    samples += allocations.allocate(64, 2'000'000).bytes.samples;
    samples += allocations.allocate(1 << 20, 100'000).bytes.samples;
    sampler.let_time_pass(50ms);
  }
  CHECK(samples > 100 * 100);
  CHECK(samples < 100 * 400);
}

TEST_CASE("blocks of a process that has ended stay in use, but join no later peak") {
  HeapLedger ledger;
  ledger.leave(ledger.add(site_numbered(1), 100, {}, {}, 0), {});
  auto kept = ledger.add(site_numbered(2), 70, {}, {}, 0);
  CHECK(row_numbered(ledger, 2).at_peak.amount == 0);
  ledger.free(ledger.add(site_numbered(3), 40, {}, {}, 0), {});
  CHECK(row_numbered(ledger, 1).in_use.bytes.amount == 100);
  CHECK(row_numbered(ledger, 1).at_peak.amount == 0);
  CHECK(row_numbered(ledger, 3).at_peak.amount == 40);
  ledger.clear({});
  CHECK(ledger.rows().size() == 1);
  CHECK(row_numbered(ledger, 2).at_peak.amount == 70);
}

TEST_CASE("a widened sample gets its full weight only by lasting, or in a pile") {
  constexpr SampleOdds kWidened{.actual = 1.0 / 1024, .unwidened = 0.5};
  HeapLedger ledger;
  std::vector<HeapLedger::BlockPointer> held;
  const auto in_use = [&](uint64_t site) { return row_numbered(ledger, site).in_use.bytes.amount; };
  held.push_back(ledger.add(site_numbered(1), 10, kWidened, {}, 1 << 20));
  held.push_back(ledger.add(site_numbered(2), 10, kWidened, {}, 1000));
  CHECK(in_use(1) == 20);
  ledger.let_time_pass(Instant(1s));
  CHECK(in_use(1) == 10240);
  CHECK(in_use(2) == 20);  // So much would not fit in its process.
  for (int more = 0; more < 3; ++more)
    held.push_back(ledger.add(site_numbered(2), 10, kWidened, {}, 0));
  CHECK(in_use(2) == 4 * 10240);
}

TEST_CASE("a size's history is bounded, and keeps its peak and its end") {
  SizeHistory history;
  for (int step = 0; step <= 50'000; ++step)
    history.add(Instant(step * 1ms), step == 777 ? 99 : step % 7);
  const auto points = history.points();
  CHECK(points.size() <= 4000);
  CHECK(std::ranges::count(points, SizeHistory::Point(Instant(777ms), 99)) == 1);
  CHECK(points.back() == SizeHistory::Point(Instant(50s), 50'000 % 7));
}

}  // namespace
}  // namespace sprof
