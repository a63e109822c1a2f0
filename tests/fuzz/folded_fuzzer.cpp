#include "base/error.hpp"
#include "tests/fuzz/show_everything.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  sprof::show_everything(sprof::read_folded({data, size}));
  return 0;
} catch (const sprof::Error&) {
  return 0;
}
