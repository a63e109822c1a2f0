#pragma once

#include <optional>
#include <string>

#include "base/bytes.hpp"

// What gcno and gcda files share: a header, then records of tag, length and payload.
namespace sprof {

// The compiler release whose layout a file has, such as "B22*" for gcc 12.2.
class GcovVersion {
 public:
  GcovVersion() = default;

  // From a label or "MAJOR.MINOR". Nothing for other text, and for releases before 4.2.
  static std::optional<GcovVersion> parse(std::string_view text);
  static std::optional<GcovVersion> from_word(uint32_t word);

  const std::string& label() const { return label_; }
  uint32_t word() const;
  bool is_at_least(int major, int minor = 0) const { return release_ >= major * 10 + minor; }
  bool counts_bytes() const { return is_at_least(12); }  // Earlier lengths are in words.
  bool is_clangs() const;

 private:
  std::string label_ = "B22*";
  int release_ = 122;
};

namespace gcov_tag {
constexpr uint32_t kNotesMagic = 0x67636e6f;
constexpr uint32_t kDataMagic = 0x67636461;
constexpr uint32_t kFunction = 0x01000000;
constexpr uint32_t kBlocks = 0x01410000;
constexpr uint32_t kArcs = 0x01430000;
constexpr uint32_t kLines = 0x01450000;
constexpr uint32_t kArcCounters = 0x01a10000;
constexpr uint32_t kObjectSummary = 0xa1000000;
constexpr uint32_t kProgramSummary = 0xa3000000;
}  // namespace gcov_tag

// Names a function in both files.
struct GcovFunctionId {
  uint32_t number = 0;
  uint32_t line_checksum = 0;
  uint32_t graph_checksum = 0;

  bool operator==(const GcovFunctionId&) const = default;
};

class GcovReader : public ByteReader {
 public:
  GcovReader(std::string_view bytes, GcovVersion version)
      : ByteReader(bytes), version_(std::move(version)) {}

  // Reads the magic number and the version.
  static GcovReader open(std::string_view bytes, uint32_t magic);

  const GcovVersion& version() const { return version_; }
  uint32_t word() { return read<uint32_t>(); }
  uint64_t size_of(uint32_t length) const {
    return version_.counts_bytes() ? length : length * 4UL;
  }
  GcovReader payload(uint32_t length) { return {take(size_of(length)), version_}; }
  std::string string();
  GcovFunctionId function_id();

 private:
  GcovVersion version_;
};

class GcovWriter : public ByteWriter {
 public:
  explicit GcovWriter(GcovVersion version) : version_(std::move(version)) {}

  void words(std::initializer_list<uint32_t> values);
  void string(std::string_view text);
  void function_id(const GcovFunctionId& id);

  // `fill` writes the payload.
  template <typename Filler>
  void record(uint32_t tag, Filler fill) {
    GcovWriter payload(version_);
    fill(payload);
    words({tag, static_cast<uint32_t>(payload.size() / (version_.counts_bytes() ? 1 : 4))});
    append(payload.take());
  }

 private:
  GcovVersion version_;
};

}  // namespace sprof
