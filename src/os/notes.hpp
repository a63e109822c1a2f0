#pragma once

#include <sys/types.h>

#include <set>
#include <string>
#include <vector>

namespace sprof {

// What the user should know about a recording, each thing said once.
class Notes {
 public:
  void add(std::string note) { enter(std::move(note), 0, false); }
  void add(pid_t pid, std::string note) { enter(std::move(note), pid, false); }

  // For something that makes the profile incomplete. A `pid` of 0 names no process.
  void add_loss(pid_t pid, std::string note) { enter(std::move(note), pid, true); }

  std::vector<std::string> lines() const;

 private:
  struct Note {
    std::string text;
    bool is_loss = false;
    std::string first_process;
    std::set<pid_t> processes;
  };

  void enter(std::string text, pid_t pid, bool is_loss);

  std::vector<Note> notes_;
  bool has_overflowed_ = false;
};

}  // namespace sprof
