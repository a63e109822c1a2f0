#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {

// The command could not be run. `status` is what env would exit with: 126 or 127.
class LaunchError : public Error {
 public:
  LaunchError(const std::string& command, int error_number);
  int status;
};

std::string find_program(const std::string& command);  // Searches PATH; or a LaunchError.

// What sprof changes about signals for its own sake, and the target must inherit unchanged.
struct InheritedSignals {
  sigset_t mask;
  struct sigaction child_action;

  // Blocks every signal, and makes sure that ended children wait to be reaped.
  static InheritedSignals take_over();
};

// A child that waits to exec until it has been set up for recording. If it is never let go, it
// exits without running anything.
class Launch {
 public:
  Launch(std::string program, const std::vector<std::string>& arguments,
         const InheritedSignals& signals);

  pid_t pid() const { return pid_; }
  const std::string& program() const { return program_; }
  void let_go();
  void check_exec() const;  // Once the child has ended: a LaunchError if its exec failed.

 private:
  std::string program_;
  pid_t pid_ = 0;
  FileDescriptor gate_;
  FileDescriptor exec_error_;
};

}  // namespace sprof
