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

CodeAddress CodeLayout::place_of(RuntimeAddress address) const {
  const auto holder = std::partition_point(code_.begin(), code_.end(), [&](const LoadedCode& each) {
    return each.range.end <= address;
  });
  if (holder == code_.end() || !holder->range.contains(address)) return {};
  return {holder->module, holder->bias.to_elf(address)};
}

ArcEnds CodeLayout::arc_from(RuntimeAddress return_address, ProbeId callee) const {
  const CodeAddress call = place_of(return_address - 1);
  return {call.module, call.module != kNoModule ? call.address + 1 : ElfAddress(), callee};
}

bool CodeLayout::is_inside(const CountedFunction& function, RuntimeAddress address) const {
  const CodeAddress place = place_of(address);
  return place.module == function.module &&
         std::any_of(function.parts.begin(), function.parts.end(), [&](ElfRange part) {
           // A jump to the very start is counted as a new call, so the old one must end.
           return part.contains(place.address) && place.address != function.address;
         });
}

}  // namespace sprof
