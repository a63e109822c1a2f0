#pragma once

#include <memory>
#include <set>

#include "arch/x86/snapshot.hpp"
#include "probes/plan/probe_catalog.hpp"
#include "probes/runtime/target_mapper.hpp"

namespace sprof {

// Shared by the processes that a fork leaves with the same mapping.
struct CounterBlock {
  std::shared_ptr<SharedRegion> region;
  std::vector<uint64_t> taken;  // Stubs may add without a lock, so we cannot reset their counters.
};

// One module's patch, as it stands in one address space.
struct Planting {
  bool is_in_stubs(RuntimeAddress at) const { return stubs.contains(at); }
  Origin origin_of(RuntimeAddress pc) const {
    return module->patch.stubs.origin_at(static_cast<uint32_t>(pc - stubs.start));
  }

  const StubTrap* request_at(RuntimeAddress pc) const {
    return module->patch.stubs.trap_before(static_cast<uint32_t>(pc - stubs.start));
  }

  // Whether a thread may be sent to the original of an instruction: no jump lies over it.
  bool is_resumable(ElfAddress address) const {
    const ModulePatch::Cover* cover = module->patch.cover_at(address);
    return cover == nullptr || demoted_doors.contains(cover->door) ||
           module->patch.doors[cover->door].address == address;
  }

  // The moved instruction at `address`, if it has an int3 on it.
  const MovedInstruction* breakpoint_at(ElfAddress address) const {
    const ModulePatch::Cover* cover = module->patch.cover_at(address);
    if (cover != nullptr && !demoted_doors.contains(cover->door)) return nullptr;
    return module->patch.moved_at(address);
  }

  std::optional<RuntimeAddress> door_of_island(RuntimeAddress pc) const {
    const ModulePatch::Cover* cover = module->patch.cover_at(placement.bias.to_elf(pc));
    if (cover == nullptr || demoted_doors.contains(cover->door)) return std::nullopt;
    const Door& door = module->patch.doors[cover->door];
    if (door.island != placement.bias.to_elf(pc)) return std::nullopt;
    return placement.bias.to_runtime(door.address);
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
  BytePatches doors;
  std::set<uint32_t> demoted_doors;

  // Places in the stubs that have had an int3 for a moment, with their own bytes. Another thread
  // may have run into one, or forked a copy of it.
  std::map<RuntimeAddress, uint8_t> former_stops;
};

}  // namespace sprof
