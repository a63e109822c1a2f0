#include "formats/gcov/gcov_records.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace sprof {
namespace {

std::optional<int> whole_number(std::string_view text) {
  const std::optional<int> value = number_in<int>(text);
  return value >= 0 ? value : std::nullopt;
}

// "12.2" is "B22*"; before gcc 7, "4.8" was "408*".
std::string label_of_release(std::string_view text) {
  const size_t dot = text.find('.');
  const std::optional<int> major = whole_number(text.substr(0, dot));
  const std::optional<int> minor = whole_number(text.substr(dot + 1, 1));
  if (!major || !minor || *major > 99) return "";
  if (*major < 7) return fmt::format("{}0{}*", *major, *minor);
  return fmt::format("{}{}{}*", static_cast<char>('A' + *major / 10), *major % 10, *minor);
}

}  // namespace

std::optional<GcovVersion> GcovVersion::parse(std::string_view text) {
  GcovVersion version;
  std::string& label = version.label_;
  label = text.find('.') != std::string_view::npos ? label_of_release(text) : text;
  if (label.size() == 3) label += '*';
  if (label.size() != 4 || label[3] <= ' ') return std::nullopt;
  const std::optional<int> digits = whole_number(std::string_view(label).substr(1, 2));
  if (!digits) return std::nullopt;
  if (label[0] >= 'A' && label[0] <= 'J') {
    version.release_ = (label[0] - 'A') * 100 + *digits;
  } else if (label[0] >= '4' && label[0] <= '9' && *digits < 10) {
    version.release_ = (label[0] - '0') * 10 + *digits;
  } else {
    return std::nullopt;
  }
  return version.is_at_least(4, 2) ? std::optional(version) : std::nullopt;
}

std::optional<GcovVersion> GcovVersion::from_word(uint32_t word) {
  std::string label(reinterpret_cast<const char*>(&word), sizeof word);
  std::reverse(label.begin(), label.end());
  return label.find('.') == std::string::npos ? parse(label) : std::nullopt;
}

uint32_t GcovVersion::word() const {
  return ByteReader(std::string(label_.rbegin(), label_.rend())).read<uint32_t>();
}

bool GcovVersion::is_clangs() const {
  return label_ == "402*" || label_ == "404*" || label_ == "408*" || label_ == "B11*";
}

GcovReader GcovReader::open(std::string_view bytes, uint32_t magic) {
  ByteReader header(bytes);
  if (bytes.empty()) throw Error("it is empty");
  if (header.read<uint32_t>() != magic) {
    throw Error("it is no {} file", magic == gcov_tag::kNotesMagic ? "gcno" : "gcda");
  }
  const auto word = header.read<uint32_t>();
  const std::optional<GcovVersion> version = GcovVersion::from_word(word);
  if (!version) throw Error("it has the unknown version {:#x}", word);
  return {header.take(header.remaining()), *version};
}

std::string GcovReader::string() {
  const std::string_view padded = take(size_of(word()));
  return std::string(padded.substr(0, padded.find('\0')));
}

GcovFunctionId GcovReader::function_id() {
  return {word(), word(), version_.is_at_least(4, 7) ? word() : 0};
}

void GcovWriter::words(std::initializer_list<uint32_t> values) {
  for (const uint32_t value : values) write(value);
}

void GcovWriter::string(std::string_view text) {
  const size_t unit = version_.counts_bytes() ? 1 : 4;
  const size_t length = text.size() / unit + 1;
  write(static_cast<uint32_t>(length));
  append(text);
  append(std::string(length * unit - text.size(), '\0'));
}

void GcovWriter::function_id(const GcovFunctionId& id) {
  words({id.number, id.line_checksum});
  if (version_.is_at_least(4, 7)) write(id.graph_checksum);
}

}  // namespace sprof
