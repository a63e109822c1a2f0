#include "profile/python_frames.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "profile/ranking.hpp"

namespace sprof {
namespace {

// What a module has of CPython.
enum class Interpreter : uint8_t { None, Alone, WithOtherCode };

// A program that links the interpreter in has code of its own beside it. There only these names
// are taken for the interpreter's: its interface, and the local functions that calls go through.
constexpr std::array<std::string_view, 19> kInterpreterPrefixes = {
    "_Py",           "_TAIL_CALL_", "pymain_",           "pyrun_",      "pythread_",     "run_mod",
    "run_eval_code", "cfunction_",  "method_vectorcall", "vectorcall_", "object_vacall", "slot_tp_",
    "builtin_",      "gen_send_ex", "gen_iternext",      "type_call",   "thread_run",    "take_gil",
    "drop_gil"};

bool is_python_module(const Profile& profile, ModuleId module) {
  return module != kNoModule && profile.modules[module].kind == FrameKind::Python;
}

bool is_python_location(const Profile& profile, LocationId location) {
  return is_python_module(profile, profile.locations[location].module);
}

// "python3.11", "python3.13d" or "libpython3.12.so.1.0".
bool is_named_like_python(std::string_view name) {
  name = name.substr(0, std::min(name.find(".so"), name.find(" (deleted)")));
  if (name.starts_with("lib")) name.remove_prefix(3);
  return name.starts_with("python") && name.find_first_not_of("0123456789.d", 6) == name.npos;
}

bool is_unnamed_code(const Function& function) {
  return function.name.find("+0x") != std::string::npos;
}

bool has_interpreter_name(const Function& function) {
  const std::string& name = function.name;
  return (name.starts_with("Py") && !name.starts_with("PyInit_")) || is_unnamed_code(function) ||
         std::ranges::any_of(kInterpreterPrefixes,
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// -X perf gives each Python function one, and lists it as "py::NAME:FILE".
bool is_perf_trampoline(const Function& function) {
  return function.kind == FrameKind::Jit && function.system_name.starts_with("py::");
}

std::vector<Interpreter> find_interpreters(const Profile& profile) {
  std::vector<Interpreter> found(profile.modules.size());
  for (const Function& function : profile.functions) {
    if (function.module != kNoModule && function.kind == FrameKind::Native &&
        function.name == "_PyEval_EvalFrameDefault") {
      found[function.module] = Interpreter::WithOtherCode;
    }
  }
  for (ModuleId module = 0; module < found.size(); ++module) {
    if (is_named_like_python(file_name(profile.modules[module].path)))
      found[module] = Interpreter::Alone;
  }
  if (std::ranges::any_of(found, [](Interpreter each) { return each != Interpreter::None; })) {
    return found;
  }
  // A stripped program that exports nothing is known only by running Python frames.
  for (StackId stack = 0; stack < profile.stacks.size(); ++stack) {
    const StackId caller = profile.stacks.caller(stack);
    const ModuleId module = profile.locations[profile.stacks.leaf(stack)].module;
    if (caller != kEmptyStack && module != kNoModule && profile.modules[module].is_program &&
        is_python_location(profile, profile.stacks.leaf(caller))) {
      found[module] = Interpreter::WithOtherCode;
    }
  }
  return found;
}

// By location. A function whose calls were counted stays, since the user asked about it.
std::vector<bool> find_plumbing(const Profile& profile) {
  std::set<std::pair<ModuleId, std::string_view>> probed;
  for (const ProbedFunction& each : profile.probed_functions) {
    const Function& function = profile.function_at(each.entry);
    probed.emplace(function.module, function.name);
  }
  const std::vector<Interpreter> interpreters = find_interpreters(profile);
  std::vector<bool> is_plumbing(profile.locations.size());
  for (LocationId location = 0; location < is_plumbing.size(); ++location) {
    const ModuleId module = profile.locations[location].module;
    const Function& function = profile.function_at(location);
    is_plumbing[location] = is_perf_trampoline(function);
    if (module == kNoModule || interpreters[module] == Interpreter::None) continue;
    is_plumbing[location] =
        (interpreters[module] == Interpreter::Alone || has_interpreter_name(function)) &&
        !probed.contains({module, function.name});
  }
  return is_plumbing;
}

// For each stack, whether any of its frames passes the test.
std::vector<bool> stacks_with(const Profile& profile, const auto& test) {
  std::vector<bool> has_one(profile.stacks.size());
  for (StackId stack = 0; stack < has_one.size(); ++stack) {
    const StackId caller = profile.stacks.caller(stack);
    has_one[stack] = (caller != kEmptyStack && has_one[caller]) || test(profile.stacks.leaf(stack));
  }
  return has_one;
}

std::vector<bool> stacks_with_python(const Profile& profile) {
  return stacks_with(profile,
                     [&](LocationId location) { return is_python_location(profile, location); });
}

// Makes new stacks of old ones, from the root down, and each only once.
template <typename Extend>
class StackRewriter {
 public:
  // `extend` is given the new stack so far and the next old one, and returns the new one.
  StackRewriter(const StackTable& stacks, StackId root, Extend extend)
      : stacks_(stacks), root_(root), extend_(extend), rewritten_(stacks.size()) {}

  StackId rewrite(StackId stack) {
    for (; stack != kEmptyStack && !rewritten_[stack]; stack = stacks_.caller(stack)) {
      pending_.push_back(stack);
    }
    StackId result = stack == kEmptyStack ? root_ : *rewritten_[stack];
    for (; !pending_.empty(); pending_.pop_back()) {
      rewritten_[pending_.back()] = result = extend_(result, pending_.back());
    }
    return result;
  }

 private:
  const StackTable& stacks_;
  StackId root_;
  Extend extend_;
  std::vector<std::optional<StackId>> rewritten_;
  std::vector<StackId> pending_;
};

bool is_python_marker(const Function& function) {
  return function.file.empty() && function.name.starts_with('[');
}

std::vector<bool> stacks_with_marker(const Profile& profile, std::string_view name) {
  return stacks_with(profile, [&](LocationId location) {
    if (!is_python_location(profile, location)) return false;
    const Function& function = profile.function_at(location);
    return function.name == name && is_python_marker(function);
  });
}

// By location: itself, or for a marker of the module [python] a marker like any other.
std::vector<LocationId> with_plain_markers(Profile& profile) {
  std::vector<LocationId> shown(profile.locations.size());
  for (LocationId location = 0; location < shown.size(); ++location) {
    const bool is_marker =
        is_python_location(profile, location) && is_python_marker(profile.function_at(location));
    shown[location] =
        is_marker ? profile.add_marker(std::string(profile.function_at(location).name)) : location;
  }
  return shown;
}

void note_unreadable_frames(Profile& profile, const std::vector<bool>& is_torn) {
  uint64_t all = 0, torn = 0;
  for (const Sample& sample : profile.samples) {
    all += profile.value_of(sample).samples;
    if (sample.stack != kEmptyStack && is_torn[sample.stack])
      torn += profile.value_of(sample).samples;
  }
  if (torn < 3 || torn < all / 100) return;
  profile.recording.notes.push_back(
      fmt::format("some stacks have {}: they were too deep, or the interpreter was changing them, "
                  "or its memory is damaged",
                  kUnreadablePythonFrames));
}

bool matches_any(const std::vector<std::string>& globs, const std::string& name) {
  return std::ranges::any_of(globs,
                             [&](const std::string& glob) { return spelling_matches(glob, name); });
}

void drop_python_frames(Profile& profile) {
  StackTable& stacks = profile.stacks;
  StackRewriter native(stacks, kEmptyStack, [&](StackId kept, StackId stack) {
    const LocationId location = stacks.leaf(stack);
    return is_python_location(profile, location) ? kept : stacks.push(kept, location);
  });
  for (Sample& sample : profile.samples) {
    // An export may have nothing else.
    if (const StackId kept = native.rewrite(sample.stack); kept != kEmptyStack) sample.stack = kept;
  }
}

bool selects_python_module(const Profile& profile, const std::vector<std::string>& globs) {
  return std::ranges::any_of(profile.modules, [&](const Module& module) {
    return module.kind == FrameKind::Python && module_matches(globs, module);
  });
}

bool selects_interpreter_module(const Profile& profile, const std::vector<std::string>& globs) {
  if (globs.empty() || selects_python_module(profile, globs)) return false;
  const std::vector<Interpreter> interpreters = find_interpreters(profile);
  for (ModuleId module = 0; module < interpreters.size(); ++module) {
    if (interpreters[module] != Interpreter::None && module_matches(globs, profile.modules[module]))
      return true;
  }
  return false;
}

}  // namespace

bool has_python_frames(const Profile& profile) {
  if (std::ranges::find(profile.modules, FrameKind::Python, &Module::kind) ==
      profile.modules.end()) {
    return false;
  }
  const std::vector<bool> has_python = stacks_with_python(profile);
  return std::ranges::any_of(profile.samples, [&](const Sample& sample) {
    return sample.stack != kEmptyStack && has_python[sample.stack];
  });
}

void fold_interpreter_frames(Profile& profile) {
  if (!has_python_frames(profile)) return;
  const std::vector<bool> is_plumbing = find_plumbing(profile);
  const std::vector<bool> has_python = stacks_with_python(profile);
  const std::vector<bool> awaits_gil = stacks_with_marker(profile, kWaitingForGil);
  const std::vector<bool> is_torn = stacks_with_marker(profile, kUnreadablePythonFrames);
  note_unreadable_frames(profile, is_torn);
  const std::vector<LocationId> shown = with_plain_markers(profile);

  StackTable& stacks = profile.stacks;
  const auto extend = [&](StackId folded, StackId stack) {
    const LocationId location = stacks.leaf(stack);
    const StackId caller = stacks.caller(stack);
    const Marker marker = profile.function_at(location).marker;
    // How the GIL is waited for says nothing more, unless the wait is by then for something else.
    const bool is_part_of_wait = caller != kEmptyStack && awaits_gil[caller] &&
                                 marker != Marker::WaitingForCpu && marker != Marker::OwnWork;
    const bool is_marked_twice = marker == Marker::Truncated && folded != kEmptyStack;
    return is_plumbing[location] || is_part_of_wait || is_marked_twice
               ? folded
               : stacks.push(folded, shown[location]);
  };
  StackRewriter whole(stacks, kEmptyStack, extend);
  StackRewriter torn(stacks, stacks.push(kEmptyStack, profile.add_marker(Marker::Truncated)),
                     extend);
  for (Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack || !has_python[sample.stack]) continue;
    sample.stack = (is_torn[sample.stack] ? torn : whole).rewrite(sample.stack);
  }
}

void choose_frames_to_filter(const std::vector<Profile*>& profiles, bool wants_native,
                             const std::vector<std::string>& modules) {
  const auto has_some = [](const Profile* profile) { return has_python_frames(*profile); };
  const bool all_have_some = std::ranges::all_of(profiles, has_some);
  for (Profile* profile : profiles) {
    if (!has_some(profile)) continue;
    if (!all_have_some && !wants_native) {
      profile->recording.notes.emplace_back(
          "native frames are compared, since not every profile has Python frames");
    }
    if (wants_native || !all_have_some || selects_interpreter_module(*profile, modules)) {
      drop_python_frames(*profile);
    } else if (selects_python_module(*profile, modules)) {
      fold_interpreter_frames(*profile);  // Only then is a leaf in that module.
    }
  }
}

bool selects_interpreter_function(const Profile& profile, const std::vector<std::string>& globs) {
  if (globs.empty() || !has_python_frames(profile)) return false;
  const std::vector<bool> is_plumbing = find_plumbing(profile);
  bool is_selected = false;
  for (LocationId location = 0; location < is_plumbing.size(); ++location) {
    for (const SourceLine& line : profile.locations[location].lines) {
      if (!matches_any(globs, profile.functions[line.function].name)) continue;
      if (is_python_location(profile, location)) return false;
      is_selected |= is_plumbing[location];
    }
  }
  return is_selected;
}

}  // namespace sprof
