#pragma once

#include <optional>
#include <unordered_map>

#include "probes/plan/module_patch.hpp"

namespace sprof {

// The probes at one instruction, in the order in which they run.
struct ProbeSite {
  std::optional<Hook> hook;
  std::optional<AllocatorCall> allocator_call;
  ProbeId entered = 0;
  bool entry_is_timed = false;
  uint32_t entry_counter = ModulePatch::kNone;
  uint32_t counter = ModulePatch::kNone;
  ProbeId left = 0;  // For a branch, only when it is taken.
  ProbeId call_site = 0;
  uint32_t taken_counter = ModulePatch::kNone;
  uint32_t not_taken_counter = ModulePatch::kNone;

  bool stays_in_call = false;  // It leads to an entry, but past the probes that count a call.
};

using ProbeSites = std::unordered_map<ElfAddress, ProbeSite>;

// Copies the moved steps and their probes into `patch.stubs`, and lists them in `patch.moved`.
// `obeys_abi` promises that no routine passes a flag through a call.
void write_stubs(CodeAnalysis& analysis, const ProbeSites& sites, bool obeys_abi,
                 ModulePatch& patch);

}  // namespace sprof
