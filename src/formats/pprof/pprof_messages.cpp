#include "formats/pprof/pprof_messages.hpp"

#include <algorithm>

#include "profile/limits.hpp"

namespace sprof::pprof {

void Table::add(std::string_view message) {
  // The id is field 1 in every table.
  rows_.push_back({NumberFields<FunctionField>(message)[FunctionField::Id], message});
  check_table_size(rows_.size(), what_);
}

void Table::sort() {
  const auto by_id = [](const Row& a, const Row& b) { return a.id < b.id; };
  if (!std::is_sorted(rows_.begin(), rows_.end(), by_id)) {
    std::stable_sort(rows_.begin(), rows_.end(), by_id);
  }
  const auto twin = std::adjacent_find(rows_.begin(), rows_.end(),
                                       [](const Row& a, const Row& b) { return a.id == b.id; });
  if (twin != rows_.end()) throw Error("two of its {} have the id {}", what_, twin->id);
}

uint32_t Table::search(uint64_t id) const {
  const auto row =
      std::partition_point(rows_.begin(), rows_.end(), [&](const Row& r) { return r.id < id; });
  if (row == rows_.end() || row->id != id) throw Error("none of its {} has the id {}", what_, id);
  return static_cast<uint32_t>(row - rows_.begin());
}

Messages::Messages(std::string_view bytes) {
  std::vector<uint64_t> comment_indexes;
  std::vector<std::string_view> type_messages;
  std::string_view period_message;
  const auto add = [](auto& list, auto entry, const char* what) {
    list.push_back(entry);
    check_table_size(list.size(), what);
  };
  const auto add_comment = [&](uint64_t index) { add(comment_indexes, index, "comments"); };
  for_each_field<ProfileField>(
      bytes,
      [&](ProfileField field, uint64_t value) {
        numbers.set(field, value);
        if (field == ProfileField::Comment) add_comment(value);
      },
      [&](ProfileField field, std::string_view message) {
        switch (field) {
          case ProfileField::SampleType: add(type_messages, message, "sample types"); break;
          case ProfileField::Sample: add(samples, message, "samples"); break;
          case ProfileField::Mapping: mappings.add(message); break;
          case ProfileField::Location: locations.add(message); break;
          case ProfileField::Function: functions.add(message); break;
          case ProfileField::String: add(strings_, message, "strings"); break;
          case ProfileField::PeriodType: period_message = message; break;
          case ProfileField::Comment: for_each_packed(message, add_comment); break;
          case ProfileField::Timeline: timeline = message; break;
          default: break;
        }
      });
  if (strings_.empty() || !strings_[0].empty()) throw Error("it lacks pprof's string table");
  if (type_messages.empty()) throw Error("it lacks pprof's sample types");

  for (const std::string_view message : type_messages) {
    sample_types.push_back(value_type(message));
    count_text(sample_types.back().type.size());
  }
  period_type = value_type(period_message);
  for (const uint64_t index : comment_indexes) {
    comments.push_back(text(index));
    count_text(comments.back().size());
  }
  if (!mappings.rows().empty()) first_mapping_id = mappings.rows()[0].id;
  for (Table* table : {&mappings, &locations, &functions}) table->sort();
}

std::string_view Messages::text(uint64_t index) const {
  if (index >= strings_.size()) throw Error("it refers to a string that it lacks ({})", index);
  return strings_[index];
}

// A small file can use one huge string many times over.
void Messages::count_text(size_t bytes) {
  text_bytes_ += bytes;
  if (text_bytes_ > kMaxTextBytes) {
    throw Error("its names add up to more than the limit of {} MiB", kMaxTextBytes >> 20);
  }
}

std::string Messages::copy_text(uint64_t index) {
  count_text(text(index).size());
  return std::string(text(index));
}

ValueType Messages::value_type(std::string_view message) const {
  const NumberFields<ValueTypeField> fields(message);
  return {text(fields[ValueTypeField::Type]), text(fields[ValueTypeField::Unit])};
}

}  // namespace sprof::pprof
