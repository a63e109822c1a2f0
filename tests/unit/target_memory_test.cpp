#include "os/target_memory.hpp"

#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/unit/catch2.hpp"

namespace sprof {

TEST_CASE("memory that was opened before an exec does not write to the new program") {
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) == 0 && raise(SIGSTOP) == 0) {
      execl("/bin/true", "true", nullptr);
    }
    _exit(1);
  }
  REQUIRE(child > 0);
  int status = 0;
  waitpid(child, &status, 0);
  REQUIRE(WIFSTOPPED(status));
  TargetMemory memory(child);
  memory.fall_back_on([child](bool /*must_be_stopped*/) { return child; });
  CHECK_FALSE(memory.is_gone());

  ptrace(PTRACE_CONT, child, nullptr, nullptr);
  waitpid(child, &status, 0);
  REQUIRE(WIFSTOPPED(status));
  user_regs_struct registers{};
  ptrace(PTRACE_GETREGS, child, nullptr, &registers);
  const RuntimeAddress argument_count(registers.rsp);
  uint64_t other = 7;
  CHECK(memory.is_gone());
  CHECK_FALSE(memory.write(argument_count, bytes_of(other)));
  CHECK(TargetMemory(child).read_word(argument_count, 8) == 1U);

  kill(child, SIGKILL);
  waitpid(child, &status, 0);
}

}  // namespace sprof
