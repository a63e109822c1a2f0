#include "formats/import/perf_script_stacks.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "profile/limits.hpp"

namespace sprof::perf_script {
namespace {

bool is_in_kernel(const NamedFrame& frame) {
  constexpr uint64_t kKernelStart = 0xff00'0000'0000'0000;
  return frame.module.starts_with("[kernel.") || frame.module.ends_with(".ko") ||
         (frame.address >= kKernelStart && frame.module != "[vsyscall]");
}

// A perf map, the files of `perf inject --jit`, or anonymous memory.
bool is_generated_code(std::string_view path) {
  const std::string_view name = file_name(path);
  return (name.starts_with("perf-") && name.ends_with(".map")) ||
         (name.starts_with("jitted-") && name.ends_with(".so")) || path == "//anon";
}

}  // namespace

StackId StackBuilder::add(std::span<const NamedFrame> frames) {
  static const NamedFrame kUnknown;
  if (frames.empty()) frames = {&kUnknown, 1};
  // Further out, such an address is garbage from a broken chain of frame pointers.
  const auto kernel_frames =
      static_cast<size_t>(std::ranges::find_if_not(frames, is_in_kernel) - frames.begin());
  StackId stack = kEmptyStack;
  for (size_t end = frames.size(); end > 0;) {
    size_t start = end - 1;
    while (start > 0 && frames[start - 1].is_inlined &&
           frames[start - 1].address == frames[start].address) {
      --start;
    }
    const LocationId location =
        location_of(frames.subspan(start, end - start), end <= kernel_frames);
    check_frame_count(profile_.stacks.size());
    stack = profile_.stacks.push(stack, location);
    end = start;
  }
  return stack;
}

LocationId StackBuilder::location_of(std::span<const NamedFrame> frames, bool is_kernel) {
  check_inline_depth(frames.size());
  const std::string_view path =
      is_kernel ? module_path_of(FrameKind::Kernel) : frames.back().module;
  key_ = path;
  for (const NamedFrame& frame : frames) {
    key_.append("\n").append(frame.symbol);
    if (frame.line != 0) key_ += fmt::format("\r{}\r{}", frame.file, frame.line);
  }
  const auto [entry, is_new] =
      locations_.try_emplace(key_, static_cast<LocationId>(profile_.locations.size()));
  if (!is_new) return entry->second;
  check_table_size(locations_.size(), "locations");
  check_text_size(text_bytes_ += key_.size());
  Location location{.module = module_of(path)};
  for (const NamedFrame& frame : frames) {
    location.lines.push_back({function_of(frame, location.module), frame.line});
  }
  profile_.locations.push_back(std::move(location));
  return entry->second;
}

FunctionId StackBuilder::function_of(const NamedFrame& frame, ModuleId module) {
  const auto [entry, is_new] =
      functions_.try_emplace(fmt::format("{}\n{}\n{}", module, frame.symbol, frame.file),
                             static_cast<FunctionId>(profile_.functions.size()));
  if (!is_new) return entry->second;
  check_table_size(functions_.size(), "functions");
  Function function{.name = frame.symbol, .file = frame.file, .module = module};
  if (module == kNoModule) {
    if (function.name.empty()) function.name = name_of(Marker::Unknown);
    function.marker = marker_named(function.name);
    if (function.marker != Marker::None) function.kind = FrameKind::Marker;
  } else {
    const Module& home = profile_.modules[module];
    function.kind = home.kind;
    if (function.name.empty()) {
      function.name = home.is_file() ? fmt::format("[{}]", file_name(home.path)) : home.path;
    }
  }
  function.system_name = function.name;
  profile_.functions.push_back(std::move(function));
  return entry->second;
}

ModuleId StackBuilder::module_of(std::string_view path) {
  if (path.empty()) return kNoModule;
  if (is_generated_code(path)) path = module_path_of(FrameKind::Jit);
  const auto [entry, is_new] =
      modules_.try_emplace(std::string(path), static_cast<ModuleId>(profile_.modules.size()));
  if (is_new) {
    Module module{.path = entry->first, .kind = kind_of_module_path(path)};
    module.is_program = module.is_file() && file_name(path).find(".so") == path.npos;
    profile_.modules.push_back(std::move(module));
  }
  return entry->second;
}

}  // namespace sprof::perf_script
