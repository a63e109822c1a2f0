#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "probes/plan/function_pattern.hpp"
#include "probes/plan/module_patch.hpp"
#include "probes/runtime/allocator_observer.hpp"
#include "probes/runtime/timing/shadow_stacks.hpp"

namespace sprof {

// One executable mapping of a process.
struct LoadedCode {
  RuntimeRange range;
  ModuleId module = kNoModule;
  LoadBias bias;
  std::shared_ptr<Binary> binary;  // May be null.
};

struct ProbeSettings {
  std::vector<FunctionPattern> patterns;
  ProbeStyle style = ProbeStyle::Auto;

  bool has_timing() const;
};

// A function, its clones and the implementations of an ifunc are all one of these.
struct CountedFunction {
  ModuleId module = kNoModule;
  ElfAddress address;
  std::vector<ElfRange> parts;
  bool is_timed = false;
  bool has_breakpoint = false;
  bool was_installed = false;
  FunctionTimes times;
};

struct ArcEnds {
  ModuleId caller_module = kNoModule;
  ElfAddress return_address;
  ProbeId callee = 0;

  auto operator<=>(const ArcEnds&) const = default;
};

struct CodeAddress {
  ModuleId module = kNoModule;
  ElfAddress address;

  auto operator<=>(const CodeAddress&) const = default;
};

struct ArcTotals {
  uint64_t calls = 0;
  int64_t cycles = 0;
};

struct ProbedModule {
  ModuleId id = kNoModule;
  std::shared_ptr<Binary> binary;
  ModulePatch patch;
  bool is_wanted = false;  // It has more than the engine's own hooks.
  bool was_installed = false;
  std::vector<uint64_t> counters;
  std::vector<bool> one_shots_hit;
};

// What is to be probed in each module, and the totals so far. It knows nothing of processes.
class ProbeCatalog {
 public:
  explicit ProbeCatalog(ProbeSettings chosen);

  // Planned on first use. Null if there is nothing to install.
  std::shared_ptr<ProbedModule> module_for(const LoadedCode& code);

  // Whether a program may come to hold any probe that was asked for.
  bool concerns(const std::vector<LoadedCode>& code);

  // Throws for a pattern that will never match in this program, or if nothing can be probed.
  void check_patterns(const std::vector<Binary*>& loaded) const;
  std::vector<std::string> describe_unmatched_patterns() const;

  CountedFunction* function(ProbeId id);  // Null for an id that the target has made up.
  void note_installed(ProbedModule& module);
  PointResults point_results(ModuleId id) const;
  const std::map<ModuleId, std::shared_ptr<ProbedModule>>& modules() const { return modules_; }
  bool needs_arc_table() const { return !settings.patterns.empty() || wants_blocks_of; }
  void clear_totals();

  const ProbeSettings settings;
  PointSource* point_source = nullptr;
  AllocatorObserver* allocators = nullptr;
  std::function<bool(Binary&)> wants_blocks_of;  // Asked once for each module. May be empty.
  bool is_recording = false;

  std::vector<CountedFunction> functions;  // By id, less one.
  std::map<ArcEnds, ArcTotals> arcs;
  std::vector<CodeAddress> call_sites;  // By id, less kFirstCallSiteId.
  std::map<std::pair<CodeAddress, CodeAddress>, uint64_t> indirect_calls;  // By site and target.
  std::map<std::string, std::set<std::string>> refused_functions;          // By reason.
  std::set<std::string> problems;
  uint64_t backward_steps = 0;
  uint64_t lost_events = 0;
  uint64_t calls_counted_slowly = 0;
  std::map<Abi, ProbeCosts> costs;

 private:
  PatchRequest request_for(const LoadedCode& code);
  void refuse(Binary& binary, ElfAddress function, const std::string& reason);

  std::map<ModuleId, std::shared_ptr<ProbedModule>> modules_;
  std::vector<bool> has_matched_;
};

// Whether any code of this module may be moved into stubs.
Result<> can_move_code(Binary& binary);

}  // namespace sprof
