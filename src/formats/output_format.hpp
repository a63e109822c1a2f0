#pragma once

#include <string>
#include <vector>

namespace sprof {

// The format that a file's suffix asks for, else "text". A UsageError if that format is not among
// those `offered`, since text under such a name would open in nothing.
std::string format_of_output(const std::string& path, const std::vector<std::string>& offered);

}  // namespace sprof
