#pragma once

#include <memory>
#include <string>

#include "base/result.hpp"
#include "feedback/feedback.hpp"

// Which module, binary and symbols feedback is about.
namespace sprof {

// Not a made-up name such as "app+0x1200", nor a demangled one, which would break a line's format.
inline bool is_plain_symbol(const std::string& name) {
  return !name.empty() && name.find_first_of(" \t\r\n+[(<:/\\") == std::string::npos;
}

// The main executable, or the one module that `input.modules` matches. Otherwise an Error.
ModuleId module_for_feedback(const FeedbackInput& input);

// The very build that was recorded.
Result<std::shared_ptr<Binary>> recorded_binary(const FeedbackInput& input, ModuleId module);

}  // namespace sprof
