#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "os/procfs.hpp"
#include "profile/frames.hpp"
#include "runtimes/jit/jit_watcher.hpp"
#include "symbols/binary.hpp"
#include "unwind/code_map.hpp"

namespace sprof {

struct RecordedModule {
  std::string path;
  std::shared_ptr<Binary> binary;  // Null for generated code and for a file that is out of reach.
  ElfRange code;                   // Without a binary: file offsets, or run-time addresses.
  int error = 0;                   // Why a file has no binary.
  FrameKind kind = FrameKind::Native;
  bool is_vdso = false;
  std::shared_ptr<JitProcess> jit;  // For generated code.

  bool matches(const std::string& glob) const;  // Its file name or soname.
};

// Every file that any process of a recording has mapped as code, each opened once. A ModuleId
// indexes this table and the profile's modules alike. Other code at the same address, be it a
// rewritten file or what the next program of a process generates, is another module.
class ModuleTable {
 public:
  explicit ModuleTable(bool use_debuginfod) : use_debuginfod_(use_debuginfod) {}

  // `tid` is any thread of the process; it may have ended.
  CodeMapping resolve(pid_t pid, pid_t tid, const Mapping& mapping);

  // The executable mappings as they are now. Empty if the thread has gone, or they cannot be read.
  CodeMap read_code_map(pid_t pid, pid_t tid);

  ModuleId add(RecordedModule module);
  ModuleId kernel_module();  // Its addresses are those at run time.
  bool is_kernel(ModuleId module) const { return module != kNoModule && module == kernel_; }

  // Each program of each process has its own module of generated code.
  ModuleId generated_code_module(pid_t pid, pid_t tid);
  void watch_generated_code(EventLoop& loop) { jit_.run_in(loop); }
  void on_fork(pid_t child, pid_t parent, Instant time) { jit_.on_fork(child, parent, time); }
  void on_program_end(pid_t pid);  // It has executed another, or its id may go to another process.

  const std::vector<RecordedModule>& modules() const { return modules_; }
  std::vector<std::string> notes() const;  // On mappings that could not be read.

 private:
  struct FileVersion {
    ModuleId module;
    int64_t modified;
  };

  using FileKey = std::pair<uint64_t, uint64_t>;  // Device and inode.

  std::vector<Mapping> mappings_of(pid_t pid, pid_t tid);
  std::vector<CodeMapping> originals_of(pid_t tid, std::span<const Mapping> mappings, size_t index);
  void add_moved_program(pid_t tid, CodeMap& code);
  const Binary* peek_at(pid_t tid, const Mapping& mapping);
  bool is_current(const FileVersion& known, pid_t tid, const Mapping& mapping) const;
  DebugSearch debug_search(pid_t tid) const;
  ModuleId file_module(pid_t tid, const Mapping& mapping);
  ModuleId vdso_module(pid_t tid, const Mapping& mapping);
  void open_jitdump(pid_t pid, pid_t tid, const Mapping& mapping);

  bool use_debuginfod_;
  std::vector<RecordedModule> modules_;
  std::map<FileKey, FileVersion> files_;         // As mappings name them.
  std::map<FileKey, FileVersion> opened_files_;  // As stat does, which on overlays differs.
  std::map<FileKey, std::shared_ptr<Binary>> peeked_files_;  // These are no modules yet.
  std::map<int, std::set<pid_t>> unread_processes_;          // By errno.
  std::map<std::string, int> unread_memory_files_;           // With errno.
  std::map<Abi, ModuleId> vdsos_;
  std::map<pid_t, ModuleId> generated_code_;
  JitWatcher jit_;
  ModuleId kernel_ = kNoModule;
};

}  // namespace sprof
