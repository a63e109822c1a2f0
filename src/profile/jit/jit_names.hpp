#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The names that runtimes give to generated code. V8's look like "JS:*parse /srv/app.js:12:15".
namespace sprof {

// The same for every compiled copy of a function: only V8's or .NET's mark of the tier goes.
std::string name_without_tier(std::string_view name);

struct ScriptFunction {
  std::string_view name;  // Empty if it is anonymous.
  std::string_view file;
  uint32_t line = 0;
};

std::optional<ScriptFunction> script_function_named(std::string_view name);
std::string_view path_of_script(std::string_view script);  // Modules are known by their URLs.

}  // namespace sprof
