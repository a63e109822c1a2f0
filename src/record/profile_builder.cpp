#include "record/profile_builder.hpp"

namespace sprof {

LocationId ProfileBuilder::location(ModuleId module, ElfAddress address) {
  if (module == kNoModule) return marker(kUnknownMarker);
  if (module >= locations_.size()) locations_.resize(module + 1);
  const auto [entry, is_new] =
      locations_[module].try_emplace(address, static_cast<LocationId>(profile_.locations.size()));
  if (is_new) profile_.locations.push_back({.module = module, .address = address});
  return entry->second;
}

LocationId ProfileBuilder::marker(const std::string& bracketed_name) {
  const auto [entry, is_new] = markers_.try_emplace(bracketed_name);
  if (is_new) entry->second = profile_.add_marker(bracketed_name);
  return entry->second;
}

}  // namespace sprof
