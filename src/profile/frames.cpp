#include "profile/frames.hpp"

#include <algorithm>
#include <array>

namespace sprof {
namespace {

struct KindNames {
  std::string_view name;
  std::string_view module_path;
};

// In the order of FrameKind.
constexpr std::array<KindNames, 5> kKindNames = {{{"native", ""},
                                                  {"kernel", "[kernel]"},
                                                  {"python", "[python]"},
                                                  {"jit", "[generated]"},
                                                  {"marker", ""}}};

constexpr std::array<std::pair<Marker, std::string_view>, 13> kMarkerNames = {{
    {Marker::Truncated, "[truncated]"},
    {Marker::FramesLeftOut, "[frames left out]"},
    {Marker::Unknown, "[unknown]"},
    {Marker::UnknownCaller, "[unknown caller]"},
    {Marker::OtherModules, "[other modules]"},
    {Marker::ExecAndExit, "[exec and exit]"},
    {Marker::OwnWork, "[sprof]"},
    {Marker::WaitingForCpu, "[waiting for CPU]"},
    {Marker::StoppedOrPaging, "[stopped or paging]"},
    {Marker::HiddenSleep, "[waiting, stack unknown]"},
    {Marker::Unsampled, "[unsampled]"},
    {Marker::UnsampledSystemTime, "[unsampled system time]"},
    {Marker::LostSamples, "[lost samples]"},
}};

}  // namespace

std::string_view name_of(FrameKind kind) {
  return kKindNames[static_cast<size_t>(kind)].name;
}

std::string_view module_path_of(FrameKind kind) {
  return kKindNames[static_cast<size_t>(kind)].module_path;
}

std::string_view name_of(Marker marker) {
  for (const auto& [known, name] : kMarkerNames) {
    if (known == marker) return name;
  }
  return {};
}

Marker marker_named(std::string_view name) {
  if (!name.starts_with('[')) return Marker::None;
  for (const auto& [marker, known] : kMarkerNames) {
    if (known == name) return marker;
  }
  return name.starts_with("[syscall") ? Marker::Syscall : Marker::Other;
}

FrameKind kind_of_module_path(std::string_view path) {
  const auto* found = std::ranges::find(kKindNames, path, &KindNames::module_path);
  return found == kKindNames.end() ? FrameKind::Native
                                   : static_cast<FrameKind>(found - kKindNames.begin());
}

}  // namespace sprof
