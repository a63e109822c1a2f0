#pragma once

#include <sys/types.h>

#include "runtimes/jit/growing_file.hpp"

namespace sprof {

bool is_jitdump_path(std::string_view path);

// What one program of one process has said of the code that it generates.
class JitProcess {
 public:
  // A forked child has the code that its parent had then.
  struct Origin {
    std::shared_ptr<JitProcess> parent;
    Instant fork;
  };

  JitProcess(pid_t pid, pid_t tid, Origin origin);

  // A runtime announces its dump by mapping it. A child inherits that mapping too.
  bool awaits_dump(std::string_view path) const;
  void open_dump(FileDescriptor file);

  void look();
  void read(size_t& budget);
  void end();     // The program has; its files may soon be another's.
  void finish();  // Reads all that is left, now.
  bool is_finished() const { return has_ended_ && !has_open_file(); }
  bool has_open_file() const { return map_file_.is_open() || dump_file_.is_open(); }

  const Origin& origin() const { return origin_; }
  const CodeLog& map() const { return map_; }
  const CodeLog& dump() const { return dump_; }
  std::vector<std::string> problems() const;

 private:
  void open_map();
  std::string map_name() const;
  std::string dump_name() const;

  Origin origin_;
  pid_t own_pid_;           // As it knows itself.
  FileDescriptor own_tmp_;  // If its /tmp is not ours.
  int64_t start_time_;      // By the clock of files; zero if not known.
  CodeLog map_;
  CodeLog dump_;
  GrowingFile map_file_;
  GrowingFile dump_file_;
  std::string map_refusal_;
  bool lacks_dump_ = false;
  bool has_ended_ = false;
};

}  // namespace sprof
