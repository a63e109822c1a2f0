#pragma once

#include <map>
#include <vector>

#include "profile/profile.hpp"
#include "record/module_table.hpp"
#include "runtimes/python/code_objects.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

// The module [python] of a recording. Its addresses number the distinct lines, of all processes.
class PythonLines {
 public:
  explicit PythonLines(ModuleTable& modules) : modules_(modules) {}

  Frame frame(const PythonFunction& function, uint32_t line);
  Frame frame(ElfAddress known) const { return {module_, known}; }
  Frame marker(std::string_view name) { return frame({.name = std::string(name)}, 0); }

  void name_locations(Profile& profile) const;

 private:
  struct Line {
    const PythonFunction* function;
    uint32_t number;
  };

  ModuleTable& modules_;
  ModuleId module_ = kNoModule;
  std::map<PythonFunction, std::map<uint32_t, ElfAddress>> addresses_;
  std::vector<Line> lines_;
};

}  // namespace sprof
