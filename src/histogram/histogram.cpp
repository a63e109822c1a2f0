#include "histogram/histogram.hpp"

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"

namespace sprof {
namespace {

using Wide = unsigned __int128;
constexpr uint32_t kScaleOne = 0x10000;

std::optional<uint64_t> parse_region_number(std::string_view text, int base) {
  const bool has_prefix = text.starts_with("0x") || text.starts_with("0X");
  return has_prefix ? number_in<uint64_t>(text.substr(2), 16) : number_in<uint64_t>(text, base);
}

}  // namespace

uint32_t two_byte_bin_scale(unsigned counter_bits) {
  return counter_bits == 16 ? kScaleOne : Histogram::kTwoByteBins;
}

RegionRequest parse_region(const std::string& text, unsigned counter_bits) {
  RegionRequest request{.scale = two_byte_bin_scale(counter_bits)};
  std::string_view rest = text;
  if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
    request.module_glob = rest.substr(at + 1);
    rest = rest.substr(0, at);
    if (request.module_glob.empty()) throw UsageError("region '{}' lacks a module after @", text);
  }
  if (const size_t colon = rest.find(':'); colon != std::string_view::npos) {
    const auto scale = parse_region_number(rest.substr(colon + 1), 10);
    if (!scale || *scale < 2 || *scale > UINT32_MAX) {
      throw UsageError(
          "the scale of region '{}' must be a 16.16 integer from 2 to 0xffffffff; 65536 is 1.0",
          text);
    }
    request.scale = static_cast<uint32_t>(*scale);
    rest = rest.substr(0, colon);
  }
  const size_t dash = std::min(rest.find('-'), rest.size());
  const auto start = parse_region_number(rest.substr(0, dash), 16);
  const auto end = parse_region_number(rest.substr(std::min(dash + 1, rest.size())), 16);
  if (!start || !end) {
    throw UsageError(
        "region '{}' is not START-END[:SCALE][@MODULE]; addresses are hexadecimal, as nm prints "
        "them",
        text);
  }
  if (*start >= *end) throw UsageError("region '{}' is empty; END must lie above START", text);
  request.range = {ElfAddress(*start), ElfAddress(*end)};
  return request;
}

size_t Histogram::add_region(ModuleId module, ElfRange range, uint32_t scale) {
  const auto [entry, is_new] = region_indexes_.try_emplace(
      RegionKey{module, range.start.value, range.end.value, scale}, regions_.size());
  if (is_new) {
    regions_.push_back({module, range, scale});
    pieces_are_stale_ = true;
  }
  return entry->second;
}

void Histogram::split_into_pieces() {
  // In this order, each region beats all before it.
  std::vector<size_t> order(regions_.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t left, size_t right) {
    const Region& a = regions_[left];
    const Region& b = regions_[right];
    return std::tie(a.module, a.range.start, b.range.end, right) <
           std::tie(b.module, b.range.start, a.range.end, left);
  });

  pieces_.clear();
  std::vector<size_t> open;
  for (size_t position = 0; position < order.size(); ++position) {
    const Region& region = regions_[order[position]];
    const Region* next = position + 1 < order.size() ? &regions_[order[position + 1]] : nullptr;
    const bool module_goes_on = next != nullptr && next->module == region.module;
    const ElfAddress limit = module_goes_on ? next->range.start : ElfAddress(UINT64_MAX);
    open.push_back(order[position]);
    for (ElfAddress at = region.range.start; at < limit && !open.empty();) {
      const ElfAddress end = std::min(regions_[open.back()].range.end, limit);
      if (end > at) {
        pieces_.push_back({region.module, {at, end}, open.back()});
        at = end;
      } else {
        open.pop_back();
      }
    }
    if (!module_goes_on) open.clear();
  }
  pieces_are_stale_ = false;
}

const Histogram::Piece* Histogram::find_piece(ModuleId module, ElfAddress address) {
  if (pieces_are_stale_) split_into_pieces();
  if (last_piece_ < pieces_.size() && pieces_[last_piece_].contains(module, address)) {
    return &pieces_[last_piece_];
  }
  const auto piece = std::partition_point(pieces_.begin(), pieces_.end(), [&](const Piece& each) {
    return std::tie(each.module, each.range.end) <= std::tie(module, address);
  });
  if (piece == pieces_.end() || !piece->contains(module, address)) return nullptr;
  last_piece_ = static_cast<size_t>(piece - pieces_.begin());
  return &*piece;
}

void Histogram::count(ModuleId module, ElfAddress address) {
  if (const Piece* piece = find_piece(module, address)) {
    add_to_bin(piece->region, bin_of(regions_[piece->region], address), 1);
  } else {
    add_to_overflow(1);
  }
}

void Histogram::clear_counts() {
  for (Region& region : regions_) region.bins.clear();
  overflow_ = 0;
  saturated_ = 0;
}

void Histogram::add_to_bin(size_t region, uint64_t bin, uint64_t samples) {
  increase(regions_[region].bins[bin], samples);
}

void Histogram::increase(uint32_t& counter, uint64_t samples) {
  const uint64_t taken = std::min<uint64_t>(samples, counter_limit() - counter);
  counter += static_cast<uint32_t>(taken);
  saturated_ += samples - taken;
}

void Histogram::merge(const Histogram& other, const std::vector<ModuleId>& modules) {
  if (regions_.empty() && overflow_ == 0) counter_bits_ = other.counter_bits_;
  if (other.counter_bits_ > counter_bits_ && !other.regions_.empty()) {
    Histogram wider(other.counter_bits_);
    ModuleId count = 0;
    for (const Region& region : regions_) count = std::max(count, region.module + 1);
    std::vector<ModuleId> same(count);
    std::iota(same.begin(), same.end(), 0);
    wider.add_all(*this, same);
    *this = std::move(wider);
  }
  add_all(other, modules);
}

void Histogram::add_all(const Histogram& other, const std::vector<ModuleId>& modules) {
  for (const Region& region : other.regions_) {
    // A scale counts in counters, so the same bins need twice the scale with twice the counter.
    uint32_t scale = region.scale;
    if (other.counter_bits_ < counter_bits_) scale = scale >= kScaleOne ? kTwoByteBins : scale * 2;
    const size_t ours = add_region(modules[region.module], region.range, scale);
    for (const auto& [bin, samples] : region.bins) {
      add_to_bin(ours, bin_of(regions_[ours], other.range_of(region, bin).start), samples);
    }
  }
  add_to_overflow(other.overflow_);
  saturated_ += other.saturated_;
}

uint64_t Histogram::bin_of(const Region& region, ElfAddress address) const {
  const uint64_t offset = address - region.range.start;
  if (region.scale == kTwoByteBins) return offset / 2;
  return static_cast<uint64_t>(Wide{offset / (counter_bits_ / 8)} * region.scale / kScaleOne);
}

ElfRange Histogram::range_of(const Region& region, uint64_t bin) const {
  const auto first_address = [&](Wide index) {
    const Wide offset = region.scale == kTwoByteBins ? index * 2
                                                     : (index * kScaleOne + region.scale - 1) /
                                                           region.scale * (counter_bits_ / 8);
    return region.range.start + static_cast<uint64_t>(std::min<Wide>(offset, region.range.size()));
  };
  return {first_address(bin), first_address(Wide{bin} + 1)};
}

}  // namespace sprof
