#include "formats/gzip.hpp"

#include <libdeflate.h>
#include <zlib.h>

#include <array>
#include <memory>

#include "base/error.hpp"

namespace sprof {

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

// With zlib, since libdeflate must be told the size beforehand.
std::string gunzip(std::string_view bytes, size_t max_bytes) {
  constexpr int kGzipWindowBits = 16 + MAX_WBITS;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_streamp)> ender(&stream, inflateEnd);
  std::string plain;
  std::array<char, 65536> chunk;
  for (;;) {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    const size_t produced = chunk.size() - stream.avail_out;
    if (plain.size() + produced > max_bytes) {
      throw Error("it decompresses to more than the limit of {} MiB", max_bytes >> 20);
    }
    plain.append(chunk.data(), produced);
    if (status == Z_STREAM_END && stream.avail_in == 0) return plain;
    if (status == Z_STREAM_END) {
      inflateReset(&stream);  // Concatenated gzip files are one gzip file.
    } else if (status == Z_BUF_ERROR) {
      throw Error("its gzip data is cut short");
    } else if (status != Z_OK) {
      throw Error("its gzip data is damaged ({})", stream.msg != nullptr ? stream.msg : "zlib");
    }
  }
}

}  // namespace sprof
