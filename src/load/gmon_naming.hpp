#pragma once

#include <string_view>

#include "profile/profile.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// Reads a gmon file that `binary` is said to have written, and names its addresses. If the file is
// damaged or belongs to another binary, the Error says how that shows.
Profile profile_from_gmon(std::string_view bytes, Binary& binary);

}  // namespace sprof
