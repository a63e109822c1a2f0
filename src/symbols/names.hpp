#pragma once

#include <string>
#include <string_view>

namespace sprof {

// A symbol as its author wrote it: C++ with parameters but no return type, Rust without its hash,
// and a compiler's clone under the name of its original.
std::string readable_name(std::string_view symbol);

// "ns::f" for "ns::f(int) const".
std::string without_parameters(const std::string& name);

// "f" for "f.cold", "f.part.0", "f.isra.0.cold" and the like; any other symbol unchanged.
std::string_view without_clone_suffix(std::string_view symbol);

}  // namespace sprof
