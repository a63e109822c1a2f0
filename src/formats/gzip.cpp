#include "formats/gzip.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.hpp"

namespace sprof {
namespace {

// libdeflate needs its whole buffer beforehand. A gzip file ends with the size of its last member,
// unless it is damaged, so that is believed only as far as deflate can compress.
size_t likely_plain_size(std::string_view bytes) {
  constexpr size_t kHighestRatio = 1032;
  uint32_t stated = 0;
  if (bytes.size() < sizeof stated) return 0;
  std::memcpy(&stated, &bytes[bytes.size() - sizeof stated], sizeof stated);
  return stated <= kHighestRatio * bytes.size() ? stated : 0;
}

}  // namespace

std::string gzip(std::string_view bytes) {
  if (bytes.size() > INT32_MAX) throw Error("the profile is too large: over 2 GiB");
  constexpr int kLevel = 4;  // Higher ones gain little, and every checkpoint pays for them.
  const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> packer(
      libdeflate_alloc_compressor(kLevel), libdeflate_free_compressor);
  if (!packer) throw std::bad_alloc();
  std::string packed(libdeflate_gzip_compress_bound(packer.get(), bytes.size()), 0);
  packed.resize(libdeflate_gzip_compress(packer.get(), bytes.data(), bytes.size(), packed.data(),
                                         packed.size()));
  return packed;
}

std::string gunzip(std::string_view bytes, size_t max_bytes) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> unpacker(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!unpacker) throw std::bad_alloc();
  std::string plain(std::min(likely_plain_size(bytes), max_bytes), 0);
  size_t filled = 0;
  // Concatenated gzip files are one gzip file.
  while (!bytes.empty()) {
    size_t taken = 0;
    size_t produced = 0;
    const libdeflate_result result =
        libdeflate_gzip_decompress_ex(unpacker.get(), bytes.data(), bytes.size(), &plain[filled],
                                      plain.size() - filled, &taken, &produced);
    if (result == LIBDEFLATE_SUCCESS) {
      bytes.remove_prefix(taken);
      filled += produced;
    } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
      throw Error("its gzip data is cut short or damaged");
    } else if (plain.size() == max_bytes) {
      throw Error("it decompresses to more than the limit of {} MiB", max_bytes >> 20);
    } else {
      plain.resize(std::min(std::max(2 * plain.size(), 4 * bytes.size()), max_bytes));
    }
  }
  plain.resize(filled);
  return plain;
}

uint32_t crc32_of(std::string_view bytes, uint32_t crc_so_far) {
  return bytes.empty() ? crc_so_far : libdeflate_crc32(crc_so_far, bytes.data(), bytes.size());
}

}  // namespace sprof
