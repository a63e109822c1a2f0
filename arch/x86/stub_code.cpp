#include "arch/x86/stub_code.hpp"

#include <algorithm>
#include <cstring>

namespace sprof {

std::optional<std::vector<uint8_t>> StubCode::link(const StubPlacement& placement) const {
  constexpr uint8_t kLockPrefix = 0xf0;
  const uint64_t bases[] = {placement.bias.value, placement.counters.value,
                            placement.control.value};
  std::vector<uint8_t> linked = bytes_;
  for (const Fixup& fixup : fixups_) {
    uint64_t value = bases[static_cast<size_t>(fixup.base)] + fixup.addend;
    if (fixup.to_end == 0) {
      std::memcpy(&linked[fixup.offset], &value, word_size(abi_));
      continue;
    }
    value -= placement.code.value + fixup.offset + fixup.to_end;
    const bool fits = static_cast<int64_t>(value) == static_cast<int32_t>(value);
    if (!fits && abi_ == Abi::X86_64) return std::nullopt;
    std::memcpy(&linked[fixup.offset], &value, sizeof(int32_t));
  }
  if (placement.counters_are_contended) {
    for (const uint32_t offset : lock_prefixes_) linked[offset] = kLockPrefix;
  }
  return linked;
}

Origin StubCode::origin_at(uint32_t offset) const {
  const auto after = std::partition_point(origins_.begin(), origins_.end(),
                                          [&](const Origin& o) { return o.offset <= offset; });
  Origin origin = *std::prev(after);
  if (origin.offset != offset) origin.stage = Origin::Stage::Inside;
  return origin;
}

uint32_t StubCode::end_of_probe(uint32_t offset) const {
  const auto after = std::partition_point(origins_.begin(), origins_.end(),
                                          [&](const Origin& o) { return o.offset <= offset; });
  return std::find_if(after, origins_.end(), [](const Origin& o) { return o.pushed == 0; })->offset;
}

const StubTrap* StubCode::trap_before(uint32_t offset) const {
  const auto found = std::partition_point(traps_.begin(), traps_.end(),
                                          [&](const StubTrap& t) { return t.offset < offset; });
  return found != traps_.end() && found->offset == offset ? &*found : nullptr;
}

}  // namespace sprof
