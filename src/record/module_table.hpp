#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "symbols/binary.hpp"
#include "tracer/procfs.hpp"
#include "unwind/code_map.hpp"

namespace sprof {

struct RecordedModule {
  std::string path;
  std::shared_ptr<Binary> binary;  // Null for generated code and for a file that is out of reach.
  ElfRange code;                   // Without a binary: file offsets, or run-time addresses.

  // For generated code: the name of its perf-PID.map, and its /tmp if that is not ours.
  std::string symbol_map;
  std::shared_ptr<FileDescriptor> symbol_map_directory;

  bool matches(const std::string& glob) const;  // Its file name or soname.
};

// Every file that any process of a recording has mapped as code, each opened once. A ModuleId
// indexes this table and the profile's modules alike.
class ModuleTable {
 public:
  explicit ModuleTable(bool use_debuginfod) : use_debuginfod_(use_debuginfod) {}

  // `tid` is any thread of the process; it may have ended.
  CodeMapping resolve(pid_t pid, pid_t tid, const Mapping& mapping);

  // The executable mappings as they are now. Empty if the thread has gone.
  CodeMap read_code_map(pid_t pid, pid_t tid);

  const std::vector<RecordedModule>& modules() const { return modules_; }

 private:
  struct FileVersion {
    ModuleId module;
    int64_t modified;
  };

  ModuleId file_module(pid_t tid, const Mapping& mapping);
  ModuleId vdso_module(pid_t tid, const Mapping& mapping);
  ModuleId generated_code_module(pid_t pid, pid_t tid);
  ModuleId add(RecordedModule module);

  bool use_debuginfod_;
  std::vector<RecordedModule> modules_;
  std::map<std::pair<uint64_t, uint64_t>, FileVersion> files_;  // By device and inode.
  std::map<Abi, ModuleId> vdsos_;
  std::map<pid_t, ModuleId> generated_code_;
};

}  // namespace sprof
