#include "symbols/functions_ahead.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sprof {
namespace {

std::vector<FunctionSymbol> read_functions_of(const std::string& path, const std::string& build_id,
                                              const DebugSearch& search) {
  const auto binary =
      Binary::open(FileDescriptor::open(search.root + path, O_RDONLY | O_NONBLOCK), path, search);
  if (!binary || binary->build_id() != build_id) return {};
  binary->preserve_names();
  return binary->functions();
}

}  // namespace

FunctionsAhead::FunctionsAhead(const std::string& path, const std::string& build_id,
                               const DebugSearch& search)
    : owner_(getpid()), functions_(std::async(read_functions_of, path, build_id, search)) {}

bool FunctionsAhead::is_ready() const {
  return functions_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

std::vector<FunctionSymbol> FunctionsAhead::take() {
  return getpid() == owner_ ? functions_.get() : std::vector<FunctionSymbol>();
}

}  // namespace sprof
