#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/address.hpp"

namespace sprof {

struct BytePatch {
  ElfAddress address;
  uint8_t original = 0;
  uint8_t patched = 0;
};

// Sorted by address. Every process that maps a module shares one list.
using BytePatches = std::shared_ptr<const std::vector<BytePatch>>;

}  // namespace sprof
