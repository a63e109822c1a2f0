#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.hpp"

namespace sprof {

// Reads little-endian fields in order. Running past the end is an Error, never a wild read.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : bytes_(bytes) {}

  std::string_view take(size_t count) {
    if (count > remaining()) throw Error("it is cut short after {} bytes", bytes_.size());
    position_ += count;
    return bytes_.substr(position_ - count, count);
  }

  template <typename Field>
  Field read() {
    static_assert(std::is_trivially_copyable_v<Field>);
    Field field;
    std::memcpy(&field, take(sizeof field).data(), sizeof field);
    return field;
  }

  uint64_t read_word(unsigned word_size) {
    return word_size == 4 ? read<uint32_t>() : read<uint64_t>();
  }

  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

 private:
  std::string_view bytes_;
  size_t position_ = 0;
};

// Appends little-endian fields.
class ByteWriter {
 public:
  void append(std::string_view bytes) { bytes_.append(bytes); }

  template <typename Field>
  void write(const Field& field) {
    static_assert(std::is_trivially_copyable_v<Field>);
    bytes_.append(reinterpret_cast<const char*>(&field), sizeof field);
  }

  void write_word(uint64_t word, unsigned word_size) {
    bytes_.append(reinterpret_cast<const char*>(&word), word_size);
  }

  size_t size() const { return bytes_.size(); }
  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

}  // namespace sprof
