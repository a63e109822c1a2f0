#include "record/jit/jit_naming.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "profile/jit/jit_names.hpp"
#include "record/jit/jit_advice.hpp"
#include "record/jit/split_samples.hpp"
#include "record/naming.hpp"
#include "runtimes/jit/code_finder.hpp"

namespace sprof {
namespace {

// It has no start, so that all the compiled copies of a function are one.
SourceFrame frame_of(const CodeFinder::Finding& found) {
  const std::string name =
      found.name != nullptr ? *found.name : std::string(module_path_of(FrameKind::Jit));
  SourceFrame frame{.name = name, .system_name = name, .line = found.line.number};
  const std::optional<ScriptFunction> declared = script_function_named(name);
  if (declared) frame.file = declared->file;
  if (found.line.file != nullptr) frame.file = path_of_script(*found.line.file);
  if (declared && declared->file == frame.file) frame.start_line = declared->line;
  if (frame.file.empty()) frame.line = 0;
  return frame;
}

class JitNamer {
 public:
  explicit JitNamer(Profile& profile)
      : profile_(profile), start_(profile.recording.monotonic_start) {}

  // Each location first gets what was there at the end.
  void add_module(ModuleId id, JitProcess& process, const Addresses& addresses) {
    std::vector<RuntimeAddress> sorted;
    for (const auto& [address, location] : addresses) sorted.emplace_back(address.value);
    modules_.emplace(id, ModuleNames{{process, sorted}, {profile_, id}});
    for (const auto& [address, location] : addresses) {
      Moment end{start_ + profile_.recording.elapsed};
      location_at(location, end);
      if (!end.covers(start_)) varying_.insert(location);
    }
  }

  void place_samples() {
    if (varying_.empty()) return;
    const StackTable& stacks = profile_.stacks;
    for (StackId stack = 0; stack < stacks.size(); ++stack) {
      may_vary_.push_back(may_vary(stacks.caller(stack)) || varying_.contains(stacks.leaf(stack)));
    }
    split_samples_by_time(
        profile_, [this](StackId stack) { return may_vary(stack); },
        [this](StackId stack, nanoseconds time) { return stack_at(stack, start_ + time); });
  }

  const JitDoubts& doubts() const { return doubts_; }

 private:
  struct ModuleNames {
    CodeFinder finder;
    FunctionIndex functions;
  };
  struct KnownStack {
    Moment moment;
    StackId stack;
  };
  using Meaning = std::tuple<const std::string*, const std::string*, uint32_t, bool, bool>;

  bool may_vary(StackId stack) const { return stack < may_vary_.size() && may_vary_[stack]; }

  LocationId location_at(LocationId sampled, Moment& moment) {
    Location location{profile_.locations[sampled].module, profile_.locations[sampled].address};
    ModuleNames& module = modules_.at(location.module);
    const auto found = module.finder.find(RuntimeAddress(location.address.value), moment);
    std::map<Meaning, LocationId>& meanings = meanings_[sampled];
    const auto [entry, is_new] = meanings.try_emplace(
        {found.name, found.line.file, found.line.number, found.is_listed_later, found.is_guess},
        meanings.empty() ? sampled : static_cast<LocationId>(profile_.locations.size()));
    const LocationId id = entry->second;
    if (!is_new) return id;
    location.lines = module.functions.lines_of({frame_of(found)});
    if (id != sampled) profile_.locations.emplace_back();
    profile_.locations[id] = std::move(location);
    if (found.name == nullptr) doubts_.unnamed.insert(id);
    if (found.is_listed_later) doubts_.listed_later.insert(id);
    if (found.is_guess) doubts_.guessed.insert(id);
    return id;
  }

  // Events come nearly in order of time, so the last answer for a stack or its caller mostly holds.
  StackId stack_at(StackId stack, Instant time) {
    StackTable& stacks = profile_.stacks;
    std::vector<StackId> pending;
    KnownStack result{{time}, stack};
    for (; may_vary(result.stack); result.stack = stacks.caller(result.stack)) {
      const auto known = known_stacks_.find(result.stack);
      if (known != known_stacks_.end() && known->second.moment.covers(time)) {
        result = known->second;
        break;
      }
      pending.push_back(result.stack);
    }
    result.moment.time = time;
    for (; !pending.empty(); pending.pop_back()) {
      const LocationId leaf = stacks.leaf(pending.back());
      result.stack = stacks.push(result.stack,
                                 varying_.contains(leaf) ? location_at(leaf, result.moment) : leaf);
      known_stacks_.insert_or_assign(pending.back(), result);
    }
    return result.stack;
  }

  Profile& profile_;
  Instant start_;
  std::map<ModuleId, ModuleNames> modules_;
  std::unordered_map<LocationId, std::map<Meaning, LocationId>> meanings_;
  std::unordered_set<LocationId> varying_;
  std::vector<bool> may_vary_;  // By stack.
  std::unordered_map<StackId, KnownStack> known_stacks_;
  JitDoubts doubts_;
};

}  // namespace

void name_generated_code(Profile& profile, const ModuleTable& modules,
                         std::map<ModuleId, Addresses>& unnamed) {
  constexpr size_t kMostProblems = 3;
  JitNamer namer(profile);
  std::vector<std::string> problems;
  bool has_any = false;
  for (ModuleId id = 0; id < modules.modules().size(); ++id) {
    const std::shared_ptr<JitProcess>& process = modules.modules()[id].jit;
    if (!process || !unnamed.contains(id)) continue;
    namer.add_module(id, *process, unnamed.extract(id).mapped());
    std::ranges::move(process->problems(), std::back_inserter(problems));
    has_any = true;
  }
  if (!has_any) return;
  const size_t rows = profile.samples.size();
  namer.place_samples();

  std::vector<std::string>& notes = profile.recording.notes;
  if (problems.size() > kMostProblems) {
    const size_t others = problems.size() - kMostProblems;
    problems.resize(kMostProblems);
    problems.back() += fmt::format("; {} more files have problems", others);
  }
  std::ranges::move(problems, std::back_inserter(notes));
  if (profile.samples.size() > rows && profile.events.resolution().count() > 0) {
    notes.emplace_back(
        "the samples' times were thinned, so the shares of generated code that took turns at one "
        "address are estimates");
  }
  advise_on_generated_code(profile, namer.doubts());
}

}  // namespace sprof
