#pragma once

#include <deque>
#include <optional>

#include "probes/plan/flag_liveness.hpp"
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

// Found through the steps, since a large program has a site for every fourth instruction.
class ProbeSites {
 public:
  ProbeSite& operator[](Step& step) {
    if (step.site == 0) {
      sites_.emplace_back();
      step.site = static_cast<uint32_t>(sites_.size());
    }
    return sites_[step.site - 1];
  }
  const ProbeSite* find(const Step* step) const {
    return step != nullptr && step->site != 0 ? &sites_[step->site - 1] : nullptr;
  }

 private:
  std::deque<ProbeSite> sites_;
};

// Copies the moved steps and their probes into `patch.stubs`, and lists them in `patch.moved`.
void write_stubs(CodeAnalysis& analysis, const ProbeSites& sites, FlagBarriers of_module,
                 ModulePatch& patch);

}  // namespace sprof
