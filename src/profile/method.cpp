#include "profile/method.hpp"

#include <algorithm>
#include <array>

namespace sprof {
namespace {

constexpr std::array<std::string_view, 5> kClockNames = {"", "perf", "ptrace", "itimer", "mixed"};
constexpr std::array<std::string_view, 6> kStackMethodNames = {"",          "cfi",  "fp",
                                                               "libunwind", "none", "mixed"};

template <typename Enum>
Enum named_or_mixed(const auto& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? Enum::Mixed : static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(SampleClock clock) {
  return kClockNames[static_cast<size_t>(clock)];
}

std::string_view name_of(StackMethod method) {
  return kStackMethodNames[static_cast<size_t>(method)];
}

SampleClock clock_named(std::string_view name) {
  return named_or_mixed<SampleClock>(kClockNames, name);
}

StackMethod stack_method_named(std::string_view name) {
  return named_or_mixed<StackMethod>(kStackMethodNames, name);
}

}  // namespace sprof
