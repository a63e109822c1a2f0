// Reads gmon files as if app32 and app64, in the working directory, had written them.
#include <fcntl.h>

#include "base/error.hpp"
#include "load/gmon_naming.hpp"
#include "tests/fuzz/show_everything.hpp"

namespace {

std::shared_ptr<sprof::Binary> open_subject(const char* path) {
  auto binary = sprof::Binary::open(sprof::FileDescriptor::open(path, O_RDONLY), path);
  if (!binary) throw sprof::Error("{} is missing; use tests/fuzz/run", path);
  return binary;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::vector binaries = {open_subject("app32"), open_subject("app64")};
  for (const auto& binary : binaries) {
    try {
      sprof::show_everything(sprof::profile_from_gmon({data, size}, *binary));
    } catch (const sprof::Error&) {
      continue;
    }
  }
  return 0;
}
