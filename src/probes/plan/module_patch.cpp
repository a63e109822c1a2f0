#include "probes/plan/module_patch.hpp"

namespace sprof {
namespace {

template <typename Item>
const Item* item_at(const std::vector<Item>& items, ElfAddress address) {
  const auto found = std::partition_point(items.begin(), items.end(),
                                          [&](const Item& item) { return item.address < address; });
  return found != items.end() && found->address == address ? &*found : nullptr;
}

void add_jump(std::vector<BytePatch>& patches, const Binary& binary, ElfAddress from, ElfAddress to,
              unsigned size) {
  const auto original = binary.bytes_at(from);
  const uint64_t code = encode_jump(from, to, size);
  for (unsigned index = 0; index < size; ++index) {
    patches.push_back({from + index, original[index], static_cast<uint8_t>(code >> (8 * index))});
  }
}

}  // namespace

const MovedInstruction* ModulePatch::moved_at(ElfAddress address) const {
  return item_at(moved, address);
}

const BytePatch* ModulePatch::one_shot_at(ElfAddress address) const {
  return item_at(*one_shots, address);
}

const ModulePatch::Overwrite* ModulePatch::overwrite_at(ElfAddress address) const {
  const auto found =
      std::partition_point(overwrites.begin(), overwrites.end(),
                           [&](const Overwrite& c) { return c.range.end <= address; });
  return found != overwrites.end() && found->range.contains(address) ? &*found : nullptr;
}

std::vector<BytePatch> ModulePatch::bytes_to_install(const Binary& binary,
                                                     ElfAddress stubs_at) const {
  std::vector<BytePatch> patches;
  for (const PatchSite& site : patch_sites) {
    const ElfAddress copy = stubs_at + moved_at(site.address)->before;
    if (site.kind == PatchSite::Kind::Jump) {
      add_jump(patches, binary, site.address, copy, kJumpSize);
    } else if (site.kind == PatchSite::Kind::ShortJump) {
      add_jump(patches, binary, site.address, site.trampoline, kShortJumpSize);
      add_jump(patches, binary, site.trampoline, copy, kJumpSize);
    }
  }
  for (const MovedInstruction& instruction : moved) {
    if (overwrite_at(instruction.address) != nullptr) continue;
    patches.push_back({instruction.address, instruction.first_byte, kInt3});
  }
  // These are long sorted runs, which is what merging is quick at.
  std::stable_sort(patches.begin(), patches.end(),
                   [](const BytePatch& a, const BytePatch& b) { return a.address < b.address; });
  return patches;
}

std::vector<BytePatch> ModulePatch::bytes_as_breakpoint(const Binary& binary, uint32_t site) const {
  std::vector<BytePatch> patches;
  for (const Overwrite& overwrite : overwrites) {
    if (overwrite.site != site) continue;
    for (ElfAddress at = overwrite.range.start; at < overwrite.range.end; at = at + 1) {
      const uint8_t original = binary.bytes_at(at).front();
      patches.push_back({at, original, moved_at(at) != nullptr ? kInt3 : original});
    }
  }
  return patches;
}

}  // namespace sprof
