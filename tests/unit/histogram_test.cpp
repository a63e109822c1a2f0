#include "histogram/histogram.hpp"

#include <optional>
#include <random>

#include "base/error.hpp"
#include "tests/unit/catch2.hpp"

namespace sprof {
namespace {

ElfRange elf_range(uint64_t start, uint64_t end) {
  return {ElfAddress(start), ElfAddress(end)};
}

// Looks at every region for every sample.
std::optional<size_t> naive_winner(const std::vector<Histogram::Region>& regions, ModuleId module,
                                   ElfAddress address) {
  std::optional<size_t> winner;
  for (size_t index = 0; index < regions.size(); ++index) {
    const ElfRange range = regions[index].range;
    if (regions[index].module != module || !range.contains(address)) continue;
    const ElfRange best = regions[winner.value_or(index)].range;
    if (!winner || range.start > best.start ||
        (range.start == best.start && range.end < best.end)) {
      winner = index;
    }
  }
  return winner;
}

}  // namespace

TEST_CASE("the histogram agrees with a naive model on random regions") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const unsigned counter_size = seed % 2 == 0 ? 2 : 4;
    const uint64_t base = seed % 5 == 0 ? UINT64_MAX - 1000 : 0;
    Histogram histogram(counter_size * 8);
    std::map<size_t, std::map<uint64_t, uint32_t>> expected;
    uint32_t misses = 0;
    for (int step = 0; step < 400; ++step) {
      const auto module = static_cast<ModuleId>(random() % 2);
      if (step % 30 == 0) {
        const uint64_t start = base + 50 + random() % 20 * 25;
        histogram.add_region(module, elf_range(start, start + 1 + random() % 10 * 33),
                             static_cast<uint32_t>(2 + random() % 200'000));
      }
      const ElfAddress address(base + random() % 1000);
      histogram.count(module, address);
      const std::optional<size_t> winner = naive_winner(histogram.regions(), module, address);
      if (!winner) {
        ++misses;
        continue;
      }
      const Histogram::Region& region = histogram.regions()[*winner];
      const uint64_t bin = (address - region.range.start) / counter_size * region.scale / 65536;
      ++expected[*winner][bin];
      if (!histogram.range_of(region, bin).contains(address)) FAIL("a bin lacks its address");
    }
    REQUIRE(histogram.overflow() == misses);
    for (size_t index = 0; index < histogram.regions().size(); ++index) {
      REQUIRE(histogram.regions()[index].bins == expected[index]);
    }
  }
}

TEST_CASE("counters and the overflow bin saturate, and say by how much") {
  Histogram histogram(16);
  histogram.add_region(0, elf_range(0x100, 0x200), two_byte_bin_scale(16));
  for (int sample = 0; sample < 65540; ++sample) {
    histogram.count(0, ElfAddress(0x102));
    histogram.count(kNoModule, ElfAddress(0x102));
  }
  CHECK(histogram.regions()[0].bins.at(1) == 65535);
  CHECK(histogram.overflow() == 65535);
  CHECK(histogram.saturated() == 10);
  histogram.clear_counts();
  histogram.count(0, ElfAddress(0x1ff));
  CHECK(histogram.regions()[0].bins == std::map<uint64_t, uint32_t>{{127, 1}});
  CHECK(histogram.saturated() == 0);
}

TEST_CASE("default bins are two bytes wide with either counter, and add up across them") {
  Histogram sum;
  for (const unsigned bits : {16U, 32U, 16U}) {
    Histogram histogram(bits);
    histogram.add_region(0, elf_range(0x100, 0x200), two_byte_bin_scale(bits));
    histogram.count(0, ElfAddress(0x103));
    CHECK(histogram.range_of(histogram.regions()[0], 1) == elf_range(0x102, 0x104));
    sum.merge(histogram, {0});
  }
  REQUIRE(sum.regions().size() == 1);
  CHECK(sum.regions()[0].bins == std::map<uint64_t, uint32_t>{{1, 3}});
}

TEST_CASE("regions are parsed as nm prints addresses") {
  const RegionRequest request = parse_region("0x1000-11a0:32768@lib*-2.so", 32);
  CHECK(request.range == elf_range(0x1000, 0x11a0));
  CHECK(request.scale == 32768);
  CHECK(request.module_glob == "lib*-2.so");
  CHECK(parse_region("0-ff:0x4000", 16).scale == 0x4000);
  for (const char* bad : {"", "10", "10-", "-10", "20-10", "10-10", "g-h", "0-10:1", "0-10:",
                          "0-10:0x100000000", "0-10:0.5", "0-10@", "0-1ffffffffffffffff"}) {
    CAPTURE(bad);
    CHECK_THROWS_AS(parse_region(bad, 32), UsageError);
  }
}

}  // namespace sprof
