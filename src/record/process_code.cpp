#include "record/process_code.hpp"

#include <algorithm>
#include <utility>

namespace sprof {
namespace {

// An address that is in no mapping may be mere garbage, so rereading is rationed by what it costs.
constexpr int kRestPerRefresh = 20;

// A file that is replaced under the same path and address shows only in a full reading.
constexpr std::chrono::milliseconds kOldestLiveMap(500);
constexpr std::chrono::milliseconds kOldestMapOfCutStack(100);

// The program, and the libraries that it needs directly or through each other, are never unloaded.
std::set<ModuleId> permanent_modules(const CodeMap& code, const ModuleTable& modules) {
  std::set<ModuleId> permanent;
  std::set<std::string> needed;
  for (size_t before = SIZE_MAX; std::exchange(before, permanent.size()) != permanent.size();) {
    for (const CodeMapping& mapping : code.mappings()) {
      const RecordedModule& module = modules.modules()[mapping.module];
      const bool stays = module.binary ? module.binary->is_program() || module.is_vdso ||
                                             needed.contains(module.binary->soname())
                                       : module.kind == FrameKind::Jit;
      if (!stays || !permanent.insert(mapping.module).second || !module.binary) continue;
      for (std::string& name : module.binary->needed_libraries()) needed.insert(std::move(name));
    }
  }
  return permanent;
}

}  // namespace

const CodeMap& ProcessCode::map_for(const RawSample& sample, ModuleTable& modules) {
  if (!sample.is_live) {
    if (std::exchange(is_inherited_, false)) adopt_generated_code(sample.task, modules);
    if (!displaced_.mappings().empty()) restore_moved_text(sample.task, modules);
    return streamed_;
  }
  if (!live_since_) read_live(sample.task, modules);
  return live_;
}

void ProcessCode::add(CodeMapping mapping) {
  const RuntimeRange range = mapping.range;
  const bool may_be_copy = !mapping.binary || mapping.binary->path().starts_with("/memfd:");
  const std::vector<CodeMapping>& known = streamed_.mappings();
  auto old = std::partition_point(known.begin(), known.end(),
                                  [&](const CodeMapping& m) { return m.range.end <= range.start; });
  for (; may_be_copy && old != known.end() && old->range.start < range.end; ++old) {
    if (!old->binary || old->module == mapping.module) continue;
    const RuntimeRange part{std::max(old->range.start, range.start),
                            std::min(old->range.end, range.end)};
    displaced_.add({part, old->module, old->bias, old->binary, true});
  }
  streamed_.add(std::move(mapping));
}

// No event tells of munmap, so the file may instead have been unloaded. /proc knows; and when the
// process has ended, a file that is never unloaded was surely moved.
void ProcessCode::restore_moved_text(TaskId task, ModuleTable& modules) {
  const CodeMap displaced = std::exchange(displaced_, {});
  const CodeMap live = modules.read_code_map(task.pid, task.tid);
  CodeMap before = streamed_;
  for (const CodeMapping& part : displaced.mappings()) before.add(part);
  const std::set<ModuleId> permanent = permanent_modules(before, modules);
  for (const CodeMapping& part : displaced.mappings()) {
    const CodeMapping* there = live.find(part.range.start);
    if (there != nullptr ? there->module == part.module && there->bias == part.bias
                         : permanent.contains(part.module)) {
      streamed_.add(part);
    }
  }
}

void ProcessCode::read_live(TaskId task, ModuleTable& modules) {
  CodeMap code = modules.read_code_map(task.pid, task.tid);
  if (!code.mappings().empty()) live_ = std::move(code);
  live_since_ = now();
  permanent_ = permanent_modules(live_, modules);
}

void ProcessCode::inherit(const ProcessCode& parent) {
  streamed_ = parent.streamed_;
  displaced_ = parent.displaced_;
  is_inherited_ = true;
}

// From the fork on, the child may generate other code than its parent at the same addresses.
void ProcessCode::adopt_generated_code(TaskId task, ModuleTable& modules) {
  for (CodeMapping mapping : std::vector(streamed_.mappings())) {
    if (modules.modules()[mapping.module].kind != FrameKind::Jit) continue;
    mapping.module = modules.generated_code_module(task.pid, task.tid);
    streamed_.add(std::move(mapping));
  }
}

void ProcessCode::start_program() {
  *this = {};
}

void ProcessCode::catch_up(TaskId task, ModuleTable& modules) {
  const CodeMap code = modules.read_code_map(task.pid, task.tid);
  for (const CodeMapping& mapping : code.mappings()) streamed_.add(mapping);
}

bool ProcessCode::has_been_replaced(pid_t tid, std::span<const Frame> frames,
                                    const ModuleTable& modules) {
  std::vector<ModuleId> checked;
  for (const Frame& frame : frames) {
    if (frame.module == kNoModule ||
        std::find(checked.begin(), checked.end(), frame.module) != checked.end()) {
      continue;
    }
    checked.push_back(frame.module);
    if (permanent_.contains(frame.module)) continue;
    const RecordedModule& module = modules.modules()[frame.module];
    if (now() - *live_since_ > kOldestLiveMap) return true;
    for (const CodeMapping& mapping : live_.mappings()) {
      if (mapping.module != frame.module || mapping.is_copy ||
          !mapping.range.contains(mapping.bias.to_runtime(frame.address))) {
        continue;
      }
      const std::string path = read_link(mapped_file_link(tid, mapping.range));
      if (path != module.path && path != module.path + " (deleted)") return true;
    }
  }
  return false;
}

bool ProcessCode::refresh_if_stale(const RawSample& sample, const Walk& walk,
                                   std::span<const Frame> frames, ModuleTable& modules) {
  const Instant start = now();
  // A walk by frame pointers takes no return address on trust, so new code just ends it.
  const bool may_lack_caller = walk.end == WalkEnd::NoRule && sample.is_live && live_since_ &&
                               start - *live_since_ > kOldestMapOfCutStack;
  const bool is_lost =
      walk.end == WalkEnd::UnknownCode || frames.front().module == kNoModule || may_lack_caller;
  if (is_lost && start >= next_blind_refresh_) {
    const size_t known = map_for(sample, modules).mappings().size();
    sample.is_live ? read_live(sample.task, modules) : fill_holes(sample.task, modules);
    if (map_for(sample, modules).mappings().size() == known) {
      next_blind_refresh_ = now() + (now() - start) * kRestPerRefresh;
    }
    return true;
  }
  if (!sample.is_live || !has_been_replaced(sample.task.tid, frames, modules)) return false;
  read_live(sample.task, modules);
  return true;
}

// /proc is ahead of the ring, so it may add to what the events have told, but not overrule it.
void ProcessCode::fill_holes(TaskId task, ModuleTable& modules) {
  const CodeMap code = modules.read_code_map(task.pid, task.tid);
  for (const CodeMapping& mapping : code.mappings()) {
    if (streamed_.find(mapping.range.start) == nullptr &&
        streamed_.find(mapping.range.end - 1) == nullptr) {
      streamed_.add(mapping);
    }
  }
}

}  // namespace sprof
