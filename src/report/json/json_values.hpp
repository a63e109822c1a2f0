#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "profile/units.hpp"

// For the few files that write JSON. What was not measured is null.
namespace sprof {

using Json = nlohmann::ordered_json;

inline Json if_known(bool is_known, const auto& value) {
  return is_known ? Json(value) : Json();
}

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(std::string_view text) {
  return if_known(!text.empty(), text);
}

// Time is in seconds, and any other measure in its own unit.
inline Json amount_json(const Recording& recording, int64_t amount) {
  return recording.measures_time() ? Json(to_seconds(amount)) : Json(amount);
}

inline std::string json_text(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

inline std::string json_opening(const Json& summary) {
  return "{\"version\": 1,\n\"summary\": " + json_text(summary, 2);
}

// One row a line: easy to grep, and no document of the whole report is ever built.
void append_json_rows(std::string& text, const char* key, const auto& rows, auto to_json) {
  text.append(",\n\"").append(key).append("\": [");
  for (const auto& row : rows) {
    text += text.ends_with('[') ? "\n" : ",\n";
    text += json_text(to_json(row));
  }
  text += "\n]";
}

}  // namespace sprof
