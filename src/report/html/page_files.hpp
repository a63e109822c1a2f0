#pragma once

#include <string_view>

// The files in page/, which the build turns into strings.
namespace sprof {

extern const std::string_view kPageBody;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace sprof
