#include "record/jit/jit_advice.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "profile/kernel_frames.hpp"

namespace sprof {
namespace {

constexpr double kNotablePercent = 5;
constexpr double kNotableGuessedPercent = 1;

struct RuntimeAdvice {
  std::array<const char*, 3> modules;
  std::string_view how_to_name;
};

constexpr RuntimeAdvice kJvmAdvice{
    {"libjvm.so", "", ""},
    "start java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit, or run 'jcmd PID "
    "Compiler.perfmap' before the recording ends"};

constexpr std::array<RuntimeAdvice, 3> kRuntimeAdvice = {{
    {{"node", "nodejs", "libnode.so*"},
     "start node with --perf-prof, or with --perf-basic-prof if it outlives the recording"},
    kJvmAdvice,
    {{"libcoreclr.so", "", ""}, "start .NET with DOTNET_PerfMapEnabled=1"},
}};

bool has_runtime(const Profile& profile, const RuntimeAdvice& runtime) {
  return std::ranges::any_of(profile.modules, [&](const Module& module) {
    return std::ranges::any_of(runtime.modules, [&](const char* glob) {
      return glob_matches(glob, std::string(file_name(module.path)));
    });
  });
}

// Of the measure that is shown, in stacks whose user part passes the test.
double percent_of_stacks(const Profile& profile, const auto& test) {
  double all = 0, passed = 0;
  for (const Sample& sample : profile.samples) {
    const StackId stack = user_part_of(profile, sample.stack);
    if (stack == kEmptyStack || profile.value_of(sample).amount == 0) continue;
    // Idle threads would drown the rest.
    if (profile.recording.shows_wall_time() && sample.values.cpu.count() == 0) continue;
    all += static_cast<double>(profile.weight_of(sample));
    if (test(stack)) passed += static_cast<double>(profile.weight_of(sample));
  }
  return all > 0 ? 100 * passed / all : 0;
}

// A walk that fails in generated code leaves that code just above the root's marker.
std::vector<bool> find_stacks_cut_in_generated_code(const Profile& profile) {
  const StackTable& stacks = profile.stacks;
  std::vector<bool> is_cut(stacks.size());
  for (StackId stack = 0; stack < stacks.size(); ++stack) {
    const StackId caller = stacks.caller(stack);
    if (caller == kEmptyStack) continue;
    const ModuleId module = profile.locations[stacks.leaf(stack)].module;
    is_cut[stack] =
        is_cut[caller] || (stacks.caller(caller) == kEmptyStack && module != kNoModule &&
                           profile.modules[module].kind == FrameKind::Jit &&
                           profile.locations[stacks.leaf(caller)].module == kNoModule);
  }
  return is_cut;
}

}  // namespace

void advise_on_generated_code(Profile& profile, const JitDoubts& doubts) {
  std::vector<std::string>& notes = profile.recording.notes;
  const auto percent_in = [&](const std::unordered_set<LocationId>& locations) {
    return percent_of_stacks(
        profile, [&](StackId stack) { return locations.contains(profile.stacks.leaf(stack)); });
  };
  if (const double percent = percent_in(doubts.unnamed); percent >= kNotablePercent) {
    std::vector<std::string_view> advice;
    for (const RuntimeAdvice& runtime : kRuntimeAdvice) {
      if (has_runtime(profile, runtime)) advice.push_back(runtime.how_to_name);
    }
    if (advice.empty()) advice = {"have its compiler write /tmp/perf-PID.map or a jitdump file"};
    notes.push_back(fmt::format("{:.0f}% of the samples are in [generated] code; for its names, {}",
                                percent, fmt::join(advice, "; ")));
  }
  if (const double percent = percent_in(doubts.guessed); percent >= kNotableGuessedPercent) {
    notes.push_back(fmt::format(
        "{:.0f}% of the samples may have the wrong name: entries of a perf map overlap there, and "
        "appeared too close together to tell when each held; a jitdump file has times",
        percent));
  }
  if (percent_in(doubts.listed_later) >= kNotablePercent) {
    notes.emplace_back(
        "names come from a perf map that was written after the samples, so generated code that was "
        "replaced by then goes by its successor's name");
  }
  if (!profile.has_stacks() || !has_runtime(profile, kJvmAdvice)) return;
  const std::vector<bool> is_cut = find_stacks_cut_in_generated_code(profile);
  if (percent_of_stacks(profile, [&](StackId stack) { return is_cut[stack]; }) >= kNotablePercent) {
    notes.emplace_back("for whole stacks, start java with -XX:+PreserveFramePointer");
  }
}

}  // namespace sprof
