#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/address.hpp"

namespace sprof {

// A region as the user gave it: START-END[:SCALE][@MODULE].
struct RegionRequest {
  ElfRange range;
  uint32_t scale = 0;       // 16.16.
  std::string module_glob;  // Empty for the executable.
};

RegionRequest parse_region(const std::string& text, unsigned counter_bits);  // Or a UsageError.
uint32_t two_byte_bin_scale(unsigned counter_bits);

// Counts samples by address, as sprofil(3) does. Where regions overlap, the higher start wins,
// then the shorter, then the earlier added; the outer region resumes after the inner one.
class Histogram {
 public:
  // sprofil divides by the counter's size before it scales, so with 32-bit counters no scale
  // gives bins under 4 bytes. This value, which sprofil ignores, stands for 2-byte bins.
  static constexpr uint32_t kTwoByteBins = 0;

  struct Region {
    ModuleId module = kNoModule;
    ElfRange range;
    uint32_t scale = kTwoByteBins;
    std::map<uint64_t, uint32_t> bins;  // By index; only those that were hit.
  };

  Histogram() = default;
  explicit Histogram(unsigned counter_bits) : counter_bits_(counter_bits) {}

  // Also between samples. Gives the region's index; adding it again gives the same one.
  size_t add_region(ModuleId module, ElfRange range, uint32_t scale);
  void count(ModuleId module, ElfAddress address);  // A miss goes to the overflow bin.
  void clear_counts();

  void add_to_bin(size_t region, uint64_t bin, uint64_t samples);
  void add_to_overflow(uint64_t samples) { increase(overflow_, samples); }
  void add_saturated(uint64_t samples) { saturated_ += samples; }
  // `modules` gives our id for each of the other's. The wider counters are kept.
  void merge(const Histogram& other, const std::vector<ModuleId>& modules);

  unsigned counter_bits() const { return counter_bits_; }
  uint32_t counter_limit() const { return counter_bits_ == 16 ? UINT16_MAX : UINT32_MAX; }
  const std::vector<Region>& regions() const { return regions_; }
  uint32_t overflow() const { return overflow_; }
  uint64_t saturated() const { return saturated_; }  // Samples that met a full counter.

  ElfRange range_of(const Region& region, uint64_t bin) const;

 private:
  // The stretch in which one region wins. Pieces are sorted and disjoint.
  struct Piece {
    ModuleId module;
    ElfRange range;
    size_t region;

    bool contains(ModuleId in, ElfAddress address) const {
      return module == in && range.contains(address);
    }
  };
  using RegionKey = std::tuple<ModuleId, uint64_t, uint64_t, uint32_t>;

  uint64_t bin_of(const Region& region, ElfAddress address) const;
  void add_all(const Histogram& other, const std::vector<ModuleId>& modules);
  void split_into_pieces();
  const Piece* find_piece(ModuleId module, ElfAddress address);
  void increase(uint32_t& counter, uint64_t samples);

  unsigned counter_bits_ = 32;
  std::vector<Region> regions_;
  std::map<RegionKey, size_t> region_indexes_;
  std::vector<Piece> pieces_;
  bool pieces_are_stale_ = false;
  size_t last_piece_ = 0;
  uint32_t overflow_ = 0;
  uint64_t saturated_ = 0;
};

}  // namespace sprof
