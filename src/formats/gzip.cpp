#include "formats/gzip.hpp"

#include <zlib.h>

#include <array>
#include <memory>

#include "base/error.hpp"

namespace sprof {
namespace {

constexpr int kGzipWindowBits = 16 + MAX_WBITS;

z_stream stream_over(std::string_view bytes) {
  z_stream stream{};
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  return stream;
}

}  // namespace

std::string gzip(std::string_view bytes) {
  if (bytes.size() > INT32_MAX) throw Error("the profile is too large: over 2 GiB");
  z_stream stream = stream_over(bytes);
  // Level 4 is within a tenth of the default's size in half its time, and checkpoints repeat it.
  if (deflateInit2(&stream, 4, Z_DEFLATED, kGzipWindowBits, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_streamp)> ender(&stream, deflateEnd);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

std::string gunzip(std::string_view bytes, size_t max_bytes) {
  z_stream stream = stream_over(bytes);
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
