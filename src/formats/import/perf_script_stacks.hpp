#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "profile/profile.hpp"

namespace sprof::perf_script {

struct NamedFrame {
  uint64_t address = 0;
  std::string symbol;
  std::string module;
  bool is_inlined = false;
  std::string file;
  uint32_t line = 0;
};

// Adds call chains to a profile, with their modules, functions and locations. Addresses are not
// kept: they are file offsets in some of perf's versions and layouts, and run-time ones in others.
class StackBuilder {
 public:
  explicit StackBuilder(Profile& profile) : profile_(profile) {}

  StackId add(std::span<const NamedFrame> frames);  // The leaf first.

 private:
  LocationId location_of(std::span<const NamedFrame> frames, bool is_kernel);
  FunctionId function_of(const NamedFrame& frame, ModuleId module);
  ModuleId module_of(std::string_view path);

  Profile& profile_;
  std::unordered_map<std::string, ModuleId> modules_;
  std::unordered_map<std::string, FunctionId> functions_;
  std::unordered_map<std::string, LocationId> locations_;
  std::string key_;
  size_t text_bytes_ = 0;
};

}  // namespace sprof::perf_script
