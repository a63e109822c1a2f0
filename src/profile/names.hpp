#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sprof {

enum class Parameters { Drop, Keep };

constexpr std::string_view kMergedNameSeparator = " | ";

// Identical functions that share their code are named "f | g". Any other name is its own one part.
std::vector<std::string_view> merged_names(std::string_view name);

// A demangled C++ or Rust name without return type, template arguments, ABI tags and hash:
// "std::vector::push_back". Names in other languages come back unchanged.
std::string short_name(std::string_view name, Parameters parameters = Parameters::Drop);

// The name without what changes from build to build: ".constprop.3", "[clone .isra.0]", a hash.
std::string stable_name(std::string_view name);

}  // namespace sprof
