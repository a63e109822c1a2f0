#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "record/python/python_lines.hpp"
#include "runtimes/python/interpreter.hpp"
#include "sampling/clock.hpp"

namespace sprof {

class PythonProcess;
struct RecordOptions;

// Finds the processes of a recording that run CPython, adds Python frames to their stacks, and
// says why where it cannot.
class PythonStacks {
 public:
  PythonStacks(const RecordOptions& options, ModuleTable& modules, Notes& notes);
  ~PythonStacks();

  // Whether --clock auto is to be the ptrace clock. If so, this has said it in a note.
  // `is_harmless` says whether tracing would leave a process working as it should.
  using Check = std::function<bool(pid_t)>;
  bool wants_stops_for_command(const std::string& program, pid_t launched,
                               const Check& is_harmless);
  bool wants_stops_for(const std::vector<pid_t>& pids, const Check& is_harmless);

  void copy_in_stop(const RawSample& sample);
  void add_to_sample(RawSample& sample, const Walk& walk, const CodeMap& code,
                     std::vector<Frame>& frames);
  void add_to_allocation(const RawSample& sample, const Walk& walk, const CodeMap& code,
                         std::vector<Frame>& frames);
  void forget_thread(TaskId task);
  void forget_program(pid_t pid);

  void name_locations(Profile& profile) const { lines_.name_locations(profile); }

 private:
  using Finding = std::optional<Result<PythonInterpreter>>;
  struct Watched {
    std::optional<uint64_t> code_version;
    std::unique_ptr<PythonProcess> python;
    bool has_interpreter = false;  // Perhaps one that cannot be read.
    bool has_explained_allocator = false;
  };

  bool is_wanted() const;
  bool may_choose_stops() const;
  bool choose_stops();
  const Finding& finding_in(const CodeMapping& mapping);
  Watched& watch(pid_t pid, const CodeMap& code);

  const RecordOptions& options_;
  ModuleTable& modules_;
  Notes& notes_;
  PythonLines lines_;
  std::map<ModuleId, Finding> findings_;
  std::unordered_map<pid_t, Watched> processes_;
};

}  // namespace sprof
