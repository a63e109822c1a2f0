#pragma once

#include <memory>
#include <set>

#include "arch/x86/snapshot.hpp"
#include "probes/runtime/probe_catalog.hpp"
#include "probes/runtime/target_mapper.hpp"

namespace sprof {

// Shared by the processes that a fork leaves with the same mapping.
struct CounterBlock {
  std::shared_ptr<SharedRegion> region;
  std::vector<uint64_t> taken;  // Stubs may add without a lock, so we cannot reset their counters.
};

// One module's patch, as it stands in one address space.
struct InstalledPatch {
  bool is_in_stubs(RuntimeAddress at) const { return stubs.contains(at); }
  Origin origin_of(RuntimeAddress pc) const {
    return module->patch.stubs.origin_at(static_cast<uint32_t>(pc - stubs.start));
  }

  const StubTrap* request_at(RuntimeAddress pc) const {
    return module->patch.stubs.trap_before(static_cast<uint32_t>(pc - stubs.start));
  }

  // Whether a thread that has trapped at `pc` ran an int3 of ours in the stubs. That may have been
  // their last byte, which leaves `pc` outside them.
  bool owns_stub_trap(RuntimeAddress pc) const {
    return is_in_stubs(pc - 1) &&
           (request_at(pc) != nullptr || temporary_breakpoints.contains(pc - 1));
  }

  // Whether a thread may be sent to the original of an instruction: no jump lies over it.
  bool is_resumable(ElfAddress address) const {
    const ModulePatch::Overwrite* overwrite = module->patch.overwrite_at(address);
    return overwrite == nullptr || trapping_sites.contains(overwrite->site) ||
           module->patch.patch_sites[overwrite->site].address == address;
  }

  // The moved instruction at `address`, if it has an int3 on it.
  const MovedInstruction* breakpoint_at(ElfAddress address) const {
    const ModulePatch::Overwrite* overwrite = module->patch.overwrite_at(address);
    if (overwrite != nullptr && !trapping_sites.contains(overwrite->site)) return nullptr;
    return module->patch.moved_at(address);
  }

  std::optional<RuntimeAddress> site_of_trampoline(RuntimeAddress pc) const {
    const ModulePatch::Overwrite* overwrite = module->patch.overwrite_at(placement.bias.to_elf(pc));
    if (overwrite == nullptr || trapping_sites.contains(overwrite->site)) return std::nullopt;
    const PatchSite& site = module->patch.patch_sites[overwrite->site];
    if (site.trampoline != placement.bias.to_elf(pc)) return std::nullopt;
    return placement.bias.to_runtime(site.address);
  }

  std::vector<BytePatch> pending_one_shots() const;  // Those that no process has hit.

  // Whether the module's place in memory still holds its code, with our patches.
  bool is_still_in(const TargetMemory& memory) const;

  // The end of the probe or repeated instruction at `pc`, which would take many single steps.
  std::optional<RuntimeAddress> end_of_long_stretch(RuntimeAddress pc) const;

  // Whether a thread can have come to `pc` only by an int3 of ours just before it.
  bool has_just_trapped(RuntimeAddress pc) const;

  // Makes a sample that was taken in our code, or on the way there, show the target's own. Gives
  // whether the thread was in a trap of ours.
  bool translate(Snapshot& snapshot) const;

  std::shared_ptr<ProbedModule> module;
  RuntimeRange code;   // Spans the module's executable segments.
  RuntimeRange stubs;  // Empty if there are only one-shot breakpoints.
  RuntimeRange arena;  // The stubs and then the counters.
  StubPlacement placement;
  std::shared_ptr<CounterBlock> counters;
  BytePatches bytes;  // The jumps and breakpoints that lead to the stubs.
  std::set<uint32_t> trapping_sites;

  // Places in the stubs that have had an int3 for a moment, with their own bytes. Another thread
  // may have run into one, or forked a copy of it.
  std::map<RuntimeAddress, uint8_t> temporary_breakpoints;
};

}  // namespace sprof
