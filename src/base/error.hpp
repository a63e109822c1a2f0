#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace sprof {

// Ends a command. The message is one line: what failed, why, and what to try.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// The command line was wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

// "No such file or directory" for ENOENT, and so on.
std::string errno_text(int error_number);

// Its message, in plain words where the library's would only be the name of a type.
const char* cause_of(const std::exception& error);

}  // namespace sprof
