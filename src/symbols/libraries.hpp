#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "symbols/binary.hpp"

namespace sprof {

// The libraries that `program` needs, directly or not, as far as they are in the usual places.
// This is a guess at what the loader will do, good enough for advice.
std::vector<std::shared_ptr<Binary>> open_needed_libraries(const Binary& program);

// By where it is installed. The vDSO is one too.
bool is_system_binary(std::string_view path);

}  // namespace sprof
