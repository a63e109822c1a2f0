#pragma once

#include <vector>

#include "probes/runtime/probe_catalog.hpp"

namespace sprof {

// The executable mappings of one address space, by which a return address is given a module.
class CodeLayout {
 public:
  CodeLayout() = default;
  explicit CodeLayout(std::vector<LoadedCode> sorted) : code_(std::move(sorted)) {}

  const std::vector<LoadedCode>& mappings() const { return code_; }
  bool has(ModuleId module, LoadBias bias) const;

  void add_if_free(LoadedCode code);
  void overwrite(LoadedCode code);

  CodeAddress place_of(RuntimeAddress address) const;
  ArcEnds arc_from(RuntimeAddress return_address, ProbeId callee) const;

  // Whether a jump to `address` stays in the present call of `function`.
  bool is_inside(const CountedFunction& function, RuntimeAddress address) const;

 private:
  std::vector<LoadedCode> code_;
};

}  // namespace sprof
