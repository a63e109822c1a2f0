#include "probes/runtime/probe_catalog.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "probes/plan/hooks.hpp"
#include "probes/plan/name_advice.hpp"

namespace sprof {
namespace {

std::string describe_miss(const FunctionPattern& pattern, Binary& binary,
                          const std::vector<Binary*>& loaded) {
  return fmt::format("{} matches no function in {}{}", pattern.option(),
                     displayable(file_name(binary.path())), advice_for(pattern, binary, loaded));
}

}  // namespace

bool ProbeSettings::has_timing() const {
  return std::any_of(patterns.begin(), patterns.end(), [](const auto& p) { return p.is_timed; });
}

Result<> can_move_code(Binary& binary) {
  if (binary.is_go()) return Failure("Go's runtime moves stacks, and cannot walk through a probe");
  if (binary.has_text_relocations()) {
    return Failure("the loader rewrites its code (build it with -fPIC)");
  }
  if (binary.is_loaded_image()) {
    return Failure("its file was deleted and closed, so only root can read it");
  }
  return {};
}

ProbeCatalog::ProbeCatalog(ProbeSettings chosen)
    : settings(std::move(chosen)), has_matched_(settings.patterns.size()) {}

PatchRequest ProbeCatalog::request_for(const LoadedCode& code) {
  Binary& binary = *code.binary;
  const Result<> can_move = can_move_code(binary);
  PatchRequest request{settings.style};
  std::map<ElfAddress, ProbeId> ids;
  const auto selected = select_functions(binary, settings.patterns, has_matched_);
  for (const SelectedFunction& function : selected) {
    if (!can_move || !function.can_be_probed) {
      refuse(binary, function.entry, (can_move ? function.can_be_probed : can_move).reason());
      continue;
    }
    const auto [id, is_new] = ids.try_emplace(function.credited, ProbeId(functions.size() + 1));
    if (is_new) functions.push_back({code.module, function.credited});
    request.functions.push_back({function.entry, id->second, function.is_timed});
  }
  if (point_source != nullptr) request.points = point_source->points_in(code.module, binary);
  request.counts_blocks = wants_blocks_of && wants_blocks_of(binary) && can_move;
  request.first_call_site = kFirstCallSiteId + ProbeId(call_sites.size());
  if (allocators != nullptr) {
    auto entry_points = allocators->entry_points_in(code.module, binary);
    if (can_move) request.allocator_calls = std::move(entry_points);
  }
  if (can_move) {
    request.hooks = hooks_of(binary, settings.has_timing());
  } else if (std::exchange(request.points.with_counts, false) &&
             !request.points.instructions.empty()) {
    problems.insert(fmt::format("lines of {} are marked but not counted: {}",
                                displayable(binary.path()), can_move.reason()));
  }
  return request;
}

std::shared_ptr<ProbedModule> ProbeCatalog::module_for(const LoadedCode& code) {
  if (!code.binary) return nullptr;
  std::shared_ptr<ProbedModule>& module = modules_[code.module];
  if (!module) {
    const PatchRequest request = request_for(code);
    module = std::make_shared<ProbedModule>(
        ProbedModule{code.module, code.binary, ModulePatch::build(*code.binary, request)});
    module->is_wanted = !request.functions.empty() || !request.points.instructions.empty() ||
                        !request.points.entries.empty() || !request.allocator_calls.empty() ||
                        request.counts_blocks;
    for (const ElfAddress site : module->patch.call_sites)
      call_sites.push_back({code.module, site});
    if (allocators != nullptr) allocators->on_planned(code.module, *code.binary, module->patch);
    module->counters.resize(module->patch.counter_count);
    module->one_shots_hit.resize(module->patch.one_shots->size());
    for (const auto& outcome : module->patch.functions) {
      if (!outcome.result) refuse(*code.binary, outcome.probe.entry, outcome.result.reason());
    }
  }
  return module->patch.is_empty() ? nullptr : module;
}

void ProbeCatalog::refuse(Binary& binary, ElfAddress function, const std::string& reason) {
  refused_functions[reason].insert(
      displayable(binary.describe(function, NameDetail::SymbolsOnly).back().name));
}

bool ProbeCatalog::concerns(const std::vector<LoadedCode>& code) {
  const auto names_module = [](const FunctionPattern& pattern) { return !pattern.module.empty(); };
  const auto is_wanted = [&](const LoadedCode& each) {
    const auto module = each.binary && each.binary->is_program() ? module_for(each) : nullptr;
    return module && module->is_wanted;
  };
  // After `ld.so PROGRAM`, the program is mapped as a library is.
  const auto has = [&](bool (Binary::*is_it)() const) {
    return std::ranges::any_of(
        code, [&](const LoadedCode& each) { return each.binary && (*each.binary.*is_it)(); });
  };
  return point_source != nullptr ||
         ((allocators != nullptr || wants_blocks_of) && !has(&Binary::is_go)) ||
         (!has(&Binary::is_program) && has(&Binary::is_loader)) ||
         std::any_of(settings.patterns.begin(), settings.patterns.end(), names_module) ||
         std::any_of(code.begin(), code.end(), is_wanted);
}

void ProbeCatalog::check_patterns(const std::vector<Binary*>& loaded) const {
  for (const FunctionPattern& pattern : settings.patterns) {
    Binary* searched = nullptr;
    bool has_matched = false;
    for (Binary* binary : loaded) {
      if (has_matched || !pattern.applies_to(*binary)) continue;
      searched = searched != nullptr ? searched : binary;
      has_matched = pattern.selects_any_in(*binary);
      const Result<> can_move = can_move_code(*binary);
      if (has_matched && !can_move) {
        throw Error("cannot probe {}: {}", displayable(binary->path()), can_move.reason());
      }
    }
    // A module glob that is open at the front is likely meant for libraries yet to come too.
    const bool may_match_later = pattern.module.starts_with('*') || pattern.module == "lib*";
    if (searched != nullptr && !has_matched && !may_match_later) {
      throw Error("{}", describe_miss(pattern, *searched, loaded));
    }
  }
}

std::vector<std::string> ProbeCatalog::describe_unmatched_patterns() const {
  std::vector<std::string> lines;
  for (size_t index = 0; index < settings.patterns.size(); ++index) {
    if (has_matched_[index]) continue;
    const FunctionPattern& pattern = settings.patterns[index];
    std::vector<Binary*> loaded;
    std::vector<Binary*> searched;
    for (const auto& [id, module] : modules_) {
      loaded.push_back(module->binary.get());
      if (pattern.applies_to(*module->binary)) searched.push_back(module->binary.get());
    }
    lines.push_back(searched.size() == 1
                        ? describe_miss(pattern, *searched.front(), loaded)
                        : fmt::format("{} matched nothing: {}", pattern.option(),
                                      searched.empty() ? "no such module was loaded"
                                                       : "no module had such a function"));
  }
  return lines;
}

CountedFunction* ProbeCatalog::function(ProbeId id) {
  return id >= 1 && id <= functions.size() ? &functions[id - 1] : nullptr;
}

void ProbeCatalog::note_installed(ProbedModule& module) {
  if (std::exchange(module.was_installed, true)) return;
  for (const auto& outcome : module.patch.functions) {
    if (!outcome.result) continue;
    CountedFunction& counted = *function(outcome.probe.id);
    counted.was_installed = true;
    counted.is_timed |= outcome.probe.is_timed;
    counted.has_breakpoint |= outcome.has_breakpoint;
    counted.parts.insert(counted.parts.end(), outcome.parts.begin(), outcome.parts.end());
  }
}

PointResults ProbeCatalog::point_results(ModuleId id) const {
  const auto found = modules_.find(id);
  if (found == modules_.end()) return {};
  const ProbedModule& module = *found->second;
  const ModulePatch& patch = module.patch;
  // Its counters were never in any process, so their zeroes say nothing.
  if (!module.was_installed && !patch.is_empty()) return {};
  const auto read = [&](const std::vector<ModulePatch::Point>& points) {
    std::vector<uint64_t> counts;
    counts.reserve(points.size());
    for (const ModulePatch::Point point : points) {
      const uint64_t count = point.counter != ModulePatch::kNone ? module.counters[point.counter]
                             : point.one_shot != ModulePatch::kNone
                                 ? uint64_t{module.one_shots_hit[point.one_shot]}
                                 : 0;
      counts.push_back(patch.has_point_counts ? count : std::min<uint64_t>(count, 1));
    }
    return counts;
  };
  PointResults results{read(patch.instruction_points), read(patch.entry_points)};
  for (const auto [address, taken] : patch.branches) {
    results.branches.push_back({address, module.counters[taken], module.counters[taken + 1]});
  }
  results.refused = patch.refused_points;
  return results;
}

void ProbeCatalog::clear_totals() {
  arcs.clear();
  indirect_calls.clear();
  for (CountedFunction& each : functions) each.times = {};
  for (const auto& [id, module] : modules_) {
    module->counters.assign(module->counters.size(), 0);
    module->one_shots_hit.assign(module->one_shots_hit.size(), false);
  }
  backward_steps = lost_events = calls_counted_slowly = 0;
}

}  // namespace sprof
