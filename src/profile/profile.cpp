#include "profile/profile.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"

namespace sprof {

ProbedFunction::Timing& ProbedFunction::Timing::operator+=(const Timing& other) {
  exits += other.exits;
  calls_out += other.calls_out;
  returns_in += other.returns_in;
  total_cycles += other.total_cycles;
  self_cycles += other.self_cycles;
  is_estimate |= other.is_estimate;
  return *this;
}

bool Recording::is_incomplete() const {
  return std::ranges::any_of(
      notes, [](const std::string& note) { return note.starts_with(kIncompleteNotePrefix); });
}

LocationId Profile::add_marker(const std::string& name) {
  functions.push_back({.name = name, .system_name = name});
  locations.push_back({.lines = {{static_cast<FunctionId>(functions.size() - 1)}}});
  return static_cast<LocationId>(locations.size() - 1);
}

void Profile::keep_only_cpu_time() {
  recording.is_wall_time = false;
  std::erase_if(samples, [](const Sample& sample) {
    const bool is_off_cpu =
        sample.state == ThreadState::Waiting || sample.state == ThreadState::Runnable;
    return is_off_cpu && sample.cpu.count() == 0;
  });
}

std::string Profile::module_name(ModuleId module) const {
  return module == kNoModule ? "" : std::string(file_name(modules[module].path));
}

std::optional<ModuleId> Profile::main_executable() const {
  // A sample in a library belongs to the program that called it.
  std::vector<ModuleId> program_of(stacks.size(), kNoModule);
  for (StackId stack = 0; stack < stacks.size(); ++stack) {
    const ModuleId module = locations[stacks.leaf(stack)].module;
    if (module != kNoModule && modules[module].is_program) {
      program_of[stack] = module;
    } else if (stacks.caller(stack) != kEmptyStack) {
      program_of[stack] = program_of[stacks.caller(stack)];
    }
  }
  std::vector<std::tuple<uint64_t, uint64_t>> scores(modules.size());
  for (const Sample& sample : samples) {
    if (sample.stack == kEmptyStack || program_of[sample.stack] == kNoModule) continue;
    std::get<0>(scores[program_of[sample.stack]]) += sample.count;
  }
  for (const Arc& arc : arcs) {
    const ModuleId module = locations[arc.callee].module;
    if (module != kNoModule) std::get<1>(scores[module]) += arc.calls;
  }
  // On a tie the later program wins: the earlier is a wrapper that executed it.
  std::optional<ModuleId> best;
  for (ModuleId module = 0; module < modules.size(); ++module) {
    if (modules[module].is_program && (!best || scores[module] >= scores[*best])) best = module;
  }
  return !best && modules.size() == 1 ? 0 : best;
}

}  // namespace sprof
