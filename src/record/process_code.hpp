#pragma once

#include <optional>
#include <set>
#include <span>

#include "record/module_table.hpp"
#include "sampling/clock.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

// What code a process had where, kept in two ways. Samples from a ring are milliseconds old, and
// go by the mapping events before them. Samples of the moment have no such events, and go by /proc.
class ProcessCode {
 public:
  const CodeMap& map_for(const RawSample& sample, ModuleTable& modules);

  // After a walk: rereads /proc if there is reason to, and returns whether to walk again.
  bool refresh_if_stale(const RawSample& sample, const Walk& walk, std::span<const Frame> frames,
                        ModuleTable& modules);

  void add(CodeMapping mapping);
  void inherit(const ProcessCode& parent);
  void start_program();
  void catch_up(TaskId task, ModuleTable& modules);  // Events have been missed.

 private:
  bool has_been_replaced(pid_t tid, std::span<const Frame> frames, const ModuleTable& modules);
  void adopt_generated_code(TaskId task, ModuleTable& modules);
  void fill_holes(TaskId task, ModuleTable& modules);
  void restore_moved_text(TaskId task, ModuleTable& modules);
  void read_live(TaskId task, ModuleTable& modules);

  CodeMap streamed_;
  CodeMap displaced_;  // Code of files over which other memory was mapped, perhaps as its copy.
  CodeMap live_;
  std::set<ModuleId> permanent_;  // Of `live_`.
  std::optional<Instant> live_since_;
  Instant next_blind_refresh_;
  bool is_inherited_ = false;  // `streamed_` still has the parent's module of generated code.
};

}  // namespace sprof
