#pragma once

#include <span>
#include <vector>

#include "base/byte_patch.hpp"
#include "os/target_memory.hpp"

namespace sprof {

// Every byte of the target's code that we have changed, in one address space. A fork copies it.
// Entries stay until the code is unmapped, even for a byte that has been put back: the child of a
// fork may have been copied before that.
class PatchJournal {
 public:
  // Whether memory holds the original bytes. If not, someone else has patched them.
  static bool is_pristine(const TargetMemory& memory, LoadBias bias,
                          std::span<const BytePatch> patches);

  // Whether some page holds none of these patches any more, but only the original bytes.
  static bool has_lost_a_page(const TargetMemory& memory, LoadBias bias,
                              std::span<const BytePatch> patches);

  // Makes later writes to these bytes legitimate, and their undoing certain.
  void enter(LoadBias bias, BytePatches patches);

  // For bytes that have been entered. Threads may be running only if each patch stands alone.
  bool write(const TargetMemory& memory, LoadBias bias, std::span<const BytePatch> patches) const;

  void forget(LoadBias bias, const BytePatches& patches);

  // Leaves a byte alone if it is neither what we wrote nor an int3. Gives false if a byte that
  // may be ours could not be restored.
  bool undo_all(const TargetMemory& memory);

 private:
  struct Entry {
    LoadBias bias;
    BytePatches patches;
  };

  std::vector<Entry> entries_;
};

}  // namespace sprof
