#include "profile/naming/function_names.hpp"

#include <map>
#include <tuple>

#include "languages/rust.hpp"
#include "profile/names.hpp"

namespace sprof {
namespace {

FunctionName name_of_function(const Function& function, bool uses_recorded) {
  if (function.kind != FrameKind::Native) return {function.name, {function.name}};
  FunctionName result{.demangled = function.name};
  if (uses_recorded && !function.source_name.empty()) {
    result.source = SourceName::of(function.name, function.system_name, function.source_name);
    result.is_recorded = true;
  } else {
    for (const std::string_view part : merged_names(function.name)) {
      const SourceName name = SourceName::of(part, function.system_name);
      result.source.text.append(result.source.text.empty() ? "" : kMergedNameSeparator)
          .append(name.text);
      if (name.language != Language::Other) result.source.language = name.language;
    }
  }
  if (result.source.language == Language::Rust) result.demangled = rust::unescaped(function.name);
  return result;
}

// What tells functions apart when their source names do not.
auto place_of(const Function& function) {
  const bool is_inlined = function.start == ElfAddress();
  return std::tuple(function.module, function.start.value, std::string_view(function.name),
                    is_inlined ? function.start_line : 0,
                    is_inlined ? std::string_view(function.file) : std::string_view());
}

}  // namespace

std::vector<FunctionName> function_names(const Profile& profile) {
  const std::vector<Function>& functions = profile.functions;
  std::vector<FunctionName> names;
  names.reserve(functions.size());
  std::map<decltype(place_of({})), std::vector<FunctionId>> recorded;
  for (FunctionId id = 0; id < functions.size(); ++id) {
    names.push_back(name_of_function(functions[id], true));
    if (names.back().is_recorded) recorded[place_of(functions[id])].push_back(id);
  }
  for (FunctionId id = 0; id < functions.size() && !recorded.empty(); ++id) {
    if (!functions[id].source_name.empty()) continue;
    const auto same = recorded.find(place_of(functions[id]));
    if (same == recorded.end()) continue;
    const FunctionName& known = names[same->second.front()];
    if (functions[id].start != ElfAddress() || known.source.language != Language::Rust) {
      names[id] = known;
      continue;
    }
    // Nothing says which instance of a generic was inlined here, so they all share one row.
    for (const FunctionId other : same->second) {
      names[other] = name_of_function(functions[other], false);
    }
    recorded.erase(same);
  }
  return names;
}

}  // namespace sprof
