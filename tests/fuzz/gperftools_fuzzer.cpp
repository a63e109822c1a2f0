#include "base/error.hpp"
#include "formats/import/gperftools.hpp"
#include "tests/fuzz/survive_export.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  sprof::survive_export(sprof::read_gperftools_profile({data, size}, {}));
  return 0;
} catch (const sprof::Error&) {
  return 0;
}
