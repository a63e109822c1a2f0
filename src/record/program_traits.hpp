#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <string>

#include "base/result.hpp"
#include "symbols/binary.hpp"

namespace sprof {

std::shared_ptr<Binary> open_program(const std::string& path);  // Null for a script.

// Built with -pg: it uses ITIMER_PROF, and writes a gmon.out of its own.
bool profiles_itself(Binary& program);

// Finds the programs that tracing would harm, reading each file once.
class TracingHazards {
 public:
  // `pid` supplies the environment in which the program runs, or will.
  Result<> check(const std::string& program, pid_t pid);

  // Whether it might trace other processes, or ask to be traced.
  bool can_call_ptrace(const std::string& program) { return traits_of(program).calls_ptrace; }

 private:
  struct Traits {
    bool checks_leaks = false;
    bool calls_ptrace = false;
  };

  Traits traits_of(const std::string& program);

  std::map<std::tuple<dev_t, ino_t, int64_t>, Traits> traits_;
};

}  // namespace sprof
