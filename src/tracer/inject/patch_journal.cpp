#include "tracer/inject/patch_journal.hpp"

#include <algorithm>
#include <cassert>
#include <map>

#include "arch/x86/instruction.hpp"

namespace sprof {
namespace {

// Calls edit(patch, byte in memory) for each patch, with one read and at most one write a page.
template <typename Edit>
bool edit_by_page(const TargetMemory& memory, LoadBias bias, std::span<const BytePatch> patches,
                  Edit edit) {
  bool all_went_well = true;
  std::vector<uint8_t> bytes;
  while (!patches.empty()) {
    const ElfAddress start = patches.front().address;
    const auto end = std::partition_point(patches.begin(), patches.end(), [&](const BytePatch& p) {
      return p.address.value / kPageSize == start.value / kPageSize;
    });
    const std::span<const BytePatch> page(patches.begin(), end);
    patches = patches.subspan(page.size());
    bytes.resize(page.back().address - start + 1);
    if (!memory.read(bias.to_runtime(start), bytes)) {
      all_went_well = false;
      continue;
    }
    bool has_changed = false;
    for (const BytePatch& patch : page) {
      uint8_t& byte = bytes[patch.address - start];
      const uint8_t edited = edit(patch, byte);
      has_changed |= std::exchange(byte, edited) != edited;
    }
    if (has_changed) all_went_well &= memory.write(bias.to_runtime(start), bytes);
  }
  return all_went_well;
}

}  // namespace

bool PatchJournal::is_pristine(const TargetMemory& memory, LoadBias bias,
                               std::span<const BytePatch> patches) {
  bool matches = true;
  const auto compare = [&](const BytePatch& patch, uint8_t byte) {
    matches &= byte == patch.original;
    return byte;
  };
  return edit_by_page(memory, bias, patches, compare) && matches;
}

bool PatchJournal::has_lost_a_page(const TargetMemory& memory, LoadBias bias,
                                   std::span<const BytePatch> patches) {
  std::map<uint64_t, bool> is_original;  // By page.
  edit_by_page(memory, bias, patches, [&](const BytePatch& patch, uint8_t byte) {
    if (patch.patched == patch.original) return byte;
    const auto page =
        is_original.try_emplace(is_original.end(), page_start(patch.address.value), true);
    page->second &= byte == patch.original;
    return byte;
  });
  return std::any_of(is_original.begin(), is_original.end(),
                     [](const auto& page) { return page.second; });
}

void PatchJournal::enter(LoadBias bias, BytePatches patches) {
  entries_.push_back({bias, std::move(patches)});
}

bool PatchJournal::write(const TargetMemory& memory, LoadBias bias,
                         std::span<const BytePatch> patches) const {
  assert(std::any_of(entries_.begin(), entries_.end(),
                     [&](const Entry& entry) { return entry.bias == bias; }));
  return edit_by_page(memory, bias, patches,
                      [](const BytePatch& patch, uint8_t) { return patch.patched; });
}

void PatchJournal::forget(LoadBias bias, const BytePatches& patches) {
  std::erase_if(entries_, [&](const Entry& e) { return e.bias == bias && e.patches == patches; });
}

bool PatchJournal::undo_all(const TargetMemory& memory) {
  bool is_clean = !memory.is_refused() || entries_.empty();
  for (const Entry& entry : entries_) {
    bool has_ours = false;
    const auto restore = [&](const BytePatch& patch, uint8_t byte) {
      const bool is_ours = byte == patch.patched || byte == kInt3;
      has_ours |= is_ours;
      return is_ours ? patch.original : byte;
    };
    is_clean &= edit_by_page(memory, entry.bias, *entry.patches, restore) || !has_ours;
  }
  entries_.clear();
  return is_clean;
}

}  // namespace sprof
