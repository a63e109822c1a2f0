// Any bytes, on the way that a file takes: decompression, then the choice of a reader.
#include "base/error.hpp"
#include "formats/detect.hpp"
#include "formats/gzip.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  const std::string bytes(data, size);
  sprof::read_named_profile(sprof::is_gzip(bytes) ? sprof::gunzip(bytes, 1 << 20) : bytes, {});
  return 0;
} catch (const sprof::Error&) {
  return 0;
}
