#pragma once

#include <memory>
#include <vector>

#include "symbols/binary.hpp"

namespace sprof {

// The libraries that `program` needs, directly or not, as far as they are in the usual places.
// This is a guess at what the loader will do, good enough for advice.
std::vector<std::shared_ptr<Binary>> open_needed_libraries(const Binary& program);

}  // namespace sprof
