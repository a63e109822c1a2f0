#pragma once

#include <protozero/pbf_reader.hpp>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/pprof/pprof_schema.hpp"

namespace sprof::pprof {

// Calls on_number(field, value) and on_bytes(field, bytes) for each field of a message, in order.
// Only protozero checks for running off the end; it merely asserts on a wrong wire type.
template <typename Field>
void for_each_field(std::string_view message, auto on_number, auto on_bytes) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (reader.next()) {
    const auto field = static_cast<Field>(reader.tag());
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      on_number(field, reader.get_uint64());
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      on_bytes(field, std::string_view(view.data(), view.size()));
    } else {
      reader.skip();
    }
  }
}

inline void for_each_packed(std::string_view bytes, auto on_number) {
  for (const char* at = bytes.data(); at != bytes.data() + bytes.size();) {
    on_number(protozero::decode_varint(&at, bytes.data() + bytes.size()));
  }
}

// The number fields of a message; those left out are zero.
template <typename Field>
class NumberFields {
 public:
  NumberFields() = default;
  explicit NumberFields(std::string_view message) {
    for_each_field<Field>(
        message, [&](Field field, uint64_t value) { set(field, value); }, [](auto, auto) {});
  }

  void set(Field field, uint64_t value) {
    if (static_cast<size_t>(field) < values_.size()) values_[static_cast<size_t>(field)] = value;
  }
  uint64_t operator[](Field field) const { return values_[static_cast<size_t>(field)]; }

 private:
  std::array<uint64_t, 16> values_{};
};

// One table of a profile, sorted by id so that an id can be turned into an index.
class Table {
 public:
  struct Row {
    uint64_t id;
    std::string_view message;
  };

  explicit Table(const char* what) : what_(what) {}

  void add(std::string_view message);
  void sort();
  const std::vector<Row>& rows() const { return rows_; }
  uint32_t index_of(uint64_t id) const {
    // Nearly every writer numbers from one without holes.
    if (id - 1 < rows_.size() && rows_[id - 1].id == id) return static_cast<uint32_t>(id - 1);
    return search(id);
  }

 private:
  uint32_t search(uint64_t id) const;

  const char* what_;
  std::vector<Row> rows_;
};

// A pprof file taken apart one level deep. Everything points into the file's bytes.
class Messages {
 public:
  explicit Messages(std::string_view bytes);

  std::string_view text(uint64_t index) const;
  std::string copy_text(uint64_t index);  // Counts towards the limit on text.
  ValueType value_type(std::string_view message) const;

  NumberFields<ProfileField> numbers;
  std::vector<ValueType> sample_types;
  ValueType period_type;
  std::vector<std::string_view> samples;
  std::vector<std::string_view> comments;
  std::optional<std::string_view> timeline;
  uint64_t first_mapping_id = 0;
  Table mappings{"mappings"};
  Table locations{"locations"};
  Table functions{"functions"};

 private:
  void count_text(size_t bytes);

  std::vector<std::string_view> strings_;
  size_t text_bytes_ = 0;
};

}  // namespace sprof::pprof
