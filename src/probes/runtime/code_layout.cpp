#include "probes/runtime/code_layout.hpp"

#include <algorithm>

namespace sprof {

bool CodeLayout::has(ModuleId module, LoadBias bias) const {
  return std::any_of(code_.begin(), code_.end(), [&](const LoadedCode& each) {
    return each.module == module && each.bias == bias;
  });
}

void CodeLayout::add_if_free(LoadedCode code) {
  const auto after = std::partition_point(code_.begin(), code_.end(), [&](const LoadedCode& each) {
    return each.range.end <= code.range.start;
  });
  const bool is_free = after == code_.end() || !after->range.overlaps(code.range);
  if (is_free) code_.insert(after, std::move(code));
}

void CodeLayout::overwrite(LoadedCode code) {
  std::erase_if(code_, [&](const LoadedCode& each) { return each.range.overlaps(code.range); });
  add_if_free(std::move(code));
}

ArcEnds CodeLayout::arc_from(RuntimeAddress return_address, ProbeId callee) const {
  const RuntimeAddress call = return_address - 1;
  const auto caller = std::partition_point(
      code_.begin(), code_.end(), [&](const LoadedCode& each) { return each.range.end <= call; });
  if (caller == code_.end() || !caller->range.contains(call)) return {kNoModule, {}, callee};
  return {caller->module, caller->bias.to_elf(return_address), callee};
}

bool CodeLayout::is_inside(const CountedFunction& function, RuntimeAddress address) const {
  const ArcEnds place = arc_from(address + 1, 0);
  return place.caller_module == function.module &&
         std::any_of(function.parts.begin(), function.parts.end(), [&](ElfRange part) {
           // A jump to the very start is counted as a new call, so the old one must end.
           return part.contains(place.return_address - 1) &&
                  place.return_address - 1 != function.address;
         });
}

}  // namespace sprof
