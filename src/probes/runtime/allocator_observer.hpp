#pragma once

#include <map>

#include "arch/x86/allocator_call.hpp"
#include "probes/plan/module_patch.hpp"

namespace sprof {

struct Thread;

// Names the entry points of allocators, and answers their stubs' traps.
class AllocatorObserver {
 public:
  virtual ~AllocatorObserver() = default;

  // Each comes once per module, when the first process maps it.
  virtual std::map<ElfAddress, AllocatorCall> entry_points_in(ModuleId module, Binary& binary) = 0;
  virtual void on_planned(ModuleId module, Binary& binary, const ModulePatch& patch) = 0;

  // The thread may be being stepped, so this must neither freeze it nor make it run.
  virtual void on_allocator_call(Thread& thread, const Registers& registers,
                                 AllocatorCall call) = 0;
};

}  // namespace sprof
