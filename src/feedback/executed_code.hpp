#pragma once

#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "probes/plan/routine.hpp"
#include "profile/profile.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// How often each instruction of one module ran: exactly if the profile shows blocks, and otherwise
// as estimated from its samples.
class ExecutedCode {
 public:
  struct Body {
    const FunctionSymbol* symbol;
    std::vector<Step> steps;

    std::set<ElfAddress> jump_targets() const;  // Of its direct jumps.
  };
  struct Target {
    LocationId location;
    std::optional<ElfAddress> address;  // If it is in this module.
    uint64_t count;
  };

  ExecutedCode(const Profile& profile, ModuleId module, std::shared_ptr<Binary> binary);

  Binary& binary() const { return *binary_; }
  bool is_exact() const { return is_exact_; }
  const std::vector<Body>& bodies() const { return bodies_; }  // Those that ran, in order.
  uint64_t runs_of(ElfAddress instruction) const;

  // Where a conditional branch or an indirect call went. Empty unless it is exact.
  std::span<const Target> targets_of(ElfAddress instruction) const;
  uint64_t times_taken(const Step& jump) const;  // Of a direct jump or call.

 private:
  void estimate_runs(const Body& body, const std::map<ElfAddress, uint64_t>& weights);

  std::shared_ptr<Binary> binary_;
  bool is_exact_;
  std::vector<Body> bodies_;
  std::unordered_map<ElfAddress, uint64_t> runs_;
  std::unordered_map<ElfAddress, std::vector<Target>> targets_;
};

}  // namespace sprof
