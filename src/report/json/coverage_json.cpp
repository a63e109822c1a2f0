#include "report/json/json.hpp"
#include "report/json/json_values.hpp"

namespace sprof {

std::string coverage_json(const Coverage& coverage) {
  Json files = Json::array();
  for (const auto& [path, source] : coverage) {
    Json functions = Json::array();
    for (const auto& [key, function] : source.functions) {
      functions.push_back({{"name", key.name},
                           {"line", key.line},
                           {"end_line", function.end_line},
                           {"calls", function.calls}});
    }
    Json lines = Json::array();
    for (const auto& [number, line] : source.lines) {
      lines.push_back({{"line", number}, {"count", line.count}, {"branches", line.branches}});
    }
    files.push_back({{"file", path},
                     {"runs", source.runs},
                     {"functions", std::move(functions)},
                     {"lines", std::move(lines)}});
  }
  const Json report = {{"version", 1}, {"coverage", std::move(files)}};
  return json_text(report) + '\n';
}

}  // namespace sprof
