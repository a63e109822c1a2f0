#pragma once

#include <cstdint>
#include <string_view>

namespace sprof {

// What a frame is, which also says where its name comes from: ELF and DWARF, /proc/kallsyms, the
// interpreter, or the compiler's perf map. A marker is no code, and sprof names it.
enum class FrameKind : uint8_t { Native, Kernel, Python, Jit, Marker };

// The markers that mean something to sprof. Gaps are named by the last four.
enum class Marker : uint8_t {
  None,
  Other,    // Any other bracketed name.
  Syscall,  // "[syscall read]"
  Truncated,
  FramesLeftOut,
  Unknown,
  UnknownCaller,
  OtherModules,
  ExecAndExit,
  OwnWork,
  WaitingForCpu,
  StoppedOrPaging,
  HiddenSleep,
  Unsampled,
  UnsampledSystemTime,
  LostSamples,
};

std::string_view name_of(FrameKind kind);
std::string_view name_of(Marker marker);          // Empty for those without one fixed name.
std::string_view module_path_of(FrameKind kind);  // "[kernel]"; empty for Native and Marker.

// Files hold only names. These are for their readers, and nothing else goes by spelling.
Marker marker_named(std::string_view name);
FrameKind kind_of_module_path(std::string_view path);

}  // namespace sprof
