#include "base/error.hpp"

#include <new>
#include <system_error>

namespace sprof {

std::string errno_text(int error_number) {
  return std::generic_category().message(error_number);
}

const char* cause_of(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) ? "ran out of memory" : error.what();
}

}  // namespace sprof
