#include <algorithm>
#include <atomic>

#include "probes/runtime/probed_space.hpp"

namespace sprof {

ArcEnds ProbedSpace::arc_from(RuntimeAddress return_address, ProbeId callee) const {
  const RuntimeAddress call = return_address - 1;
  const auto caller = std::partition_point(
      code_.begin(), code_.end(), [&](const LoadedCode& each) { return each.range.end <= call; });
  if (caller == code_.end() || !caller->range.contains(call)) return {kNoModule, {}, callee};
  return {caller->module, caller->bias.to_elf(return_address), callee};
}

void ProbedSpace::add_calls(RuntimeAddress return_address, ProbeId callee, uint64_t calls) {
  ProbeCatalog& catalog = context_.catalog;
  if (!catalog.is_recording || catalog.function(callee) == nullptr) return;
  catalog.arcs[arc_from(return_address, callee)].calls += calls;
}

bool ProbedSpace::is_inside(ProbeId function, RuntimeAddress address) const {
  const CountedFunction* counted = context_.catalog.function(function);
  const ArcEnds place = arc_from(address + 1, function);
  return counted != nullptr && place.caller_module == counted->module &&
         std::any_of(counted->parts.begin(), counted->parts.end(), [&](ElfRange part) {
           // A jump to the very start is counted as a new call, so the old one must end.
           return part.contains(place.return_address - 1) &&
                  place.return_address - 1 != counted->address;
         });
}

// Generated code comes and goes without the loader's knowledge.
void ProbedSpace::refresh_callers(Process& process) {
  const auto live = live_thread_of(process.pid);
  if (!live) return;
  for (LoadedCode& code : context_.read_code(process.pid, *live)) {
    const auto after = std::partition_point(
        code_.begin(), code_.end(),
        [&](const LoadedCode& each) { return each.range.end <= code.range.start; });
    const bool is_new = after == code_.end() || !after->range.overlaps(code.range);
    if (is_new) code_.insert(after, std::move(code));
  }
}

void ProbedSpace::collect() {
  ProbeCatalog& catalog = context_.catalog;
  for (const auto& table : arc_tables_) {
    table->take([this](RuntimeAddress site, ProbeId callee, uint64_t calls) {
      add_calls(site, callee, calls);
    });
  }
  for (const InstalledPatch& installed : patches_) {
    if (!installed.counters) continue;
    auto* counters = installed.counters->region->at<uint64_t>(0);
    std::vector<uint64_t>& taken = installed.counters->taken;
    for (size_t index = 0; index < taken.size(); ++index) {
      const uint64_t count = std::atomic_ref(counters[index]).load(std::memory_order_relaxed);
      const uint64_t added = count - std::exchange(taken[index], count);
      if (catalog.is_recording) installed.module->counters[index] += added;
    }
  }
  if (!logs_) return;
  const ShadowStacks::Tally tally = logs_->take(catalog.is_recording);
  if (!catalog.is_recording) return;
  catalog.backward_steps += tally.backward_steps;
  for (ProbeId id = 1; id < tally.functions.size(); ++id) {
    catalog.function(id)->times += tally.functions[id];
  }
  for (const auto& [arc, cycles] : tally.arc_cycles) {
    if (catalog.function(arc.second) == nullptr) continue;  // From a slot that was never written.
    catalog.arcs[arc_from(RuntimeAddress(arc.first), arc.second)].cycles += cycles;
  }
}

}  // namespace sprof
