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
  const uint64_t code =
      (to - (from + size)) << 8 | (size == kJumpSize ? kJumpOpcode : kShortJumpOpcode);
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

const ModulePatch::Cover* ModulePatch::cover_at(ElfAddress address) const {
  const auto found = std::partition_point(covers.begin(), covers.end(),
                                          [&](const Cover& c) { return c.range.end <= address; });
  return found != covers.end() && found->range.contains(address) ? &*found : nullptr;
}

std::vector<BytePatch> ModulePatch::bytes_to_plant(const Binary& binary,
                                                   ElfAddress stubs_at) const {
  std::vector<BytePatch> patches;
  for (const Door& door : doors) {
    const ElfAddress copy = stubs_at + moved_at(door.address)->before;
    if (door.kind == Door::Kind::Jump) {
      add_jump(patches, binary, door.address, copy, kJumpSize);
    } else if (door.kind == Door::Kind::ShortJump) {
      add_jump(patches, binary, door.address, door.island, kShortJumpSize);
      add_jump(patches, binary, door.island, copy, kJumpSize);
    }
  }
  for (const MovedInstruction& instruction : moved) {
    if (cover_at(instruction.address) != nullptr) continue;
    patches.push_back({instruction.address, instruction.first_byte, kInt3});
  }
  std::sort(patches.begin(), patches.end(),
            [](const BytePatch& a, const BytePatch& b) { return a.address < b.address; });
  return patches;
}

std::vector<BytePatch> ModulePatch::bytes_to_demote(const Binary& binary, uint32_t door) const {
  std::vector<BytePatch> patches;
  for (const Cover& cover : covers) {
    if (cover.door != door) continue;
    for (ElfAddress at = cover.range.start; at < cover.range.end; at = at + 1) {
      const uint8_t original = binary.bytes_at(at).front();
      patches.push_back({at, original, moved_at(at) != nullptr ? kInt3 : original});
    }
  }
  return patches;
}

}  // namespace sprof
