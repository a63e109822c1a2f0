#pragma once

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "arch/x86/registers.hpp"
#include "arch/x86/snapshot.hpp"
#include "os/procfs.hpp"
#include "os/target_memory.hpp"
#include "unwind/code_map.hpp"

namespace sprof {

// A child that advances one instruction at a time, to give an unwinder every state there is.
class SteppedProgram {
 public:
  explicit SteppedProgram(const std::string& path) : pid_(start(path)), memory_(pid_) {
    read_code_map();
  }
  SteppedProgram(const SteppedProgram&) = delete;
  SteppedProgram& operator=(const SteppedProgram&) = delete;
  ~SteppedProgram() {
    if (!WIFSTOPPED(status_)) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  // These give false once the program has ended.
  bool step() { return resume(PTRACE_SINGLESTEP); }
  bool run_to_next_signal() {
    const bool is_alive = resume(PTRACE_CONT);
    read_code_map();
    return is_alive;
  }
  int exit_status() const { return status_; }

  long pc() const {
    return ptrace(PTRACE_PEEKUSER, pid_, offsetof(user_regs_struct, rip), nullptr);
  }

  // Valid until the next step.
  Snapshot snapshot(size_t window) {
    Registers registers;
    ptrace(PTRACE_GETREGS, pid_, nullptr, &registers.raw);
    if (code_.find(registers.pc()) == nullptr) read_code_map();
    stack_.resize(window);
    return {.registers = registers.dwarf(),
            .stack = std::span(stack_).first(memory_.read_some(registers.sp(), stack_)),
            .read_more = [this](RuntimeAddress at, std::span<uint8_t> out) {
              return memory_.read(at, out);
            }};
  }

  const CodeMap& code() const { return code_; }
  Binary& binary(ModuleId module) { return *binaries_.at(module); }

 private:
  pid_t start(const std::string& path) {
    const pid_t pid = fork();
    if (pid == 0) {
      ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
      execle(path.c_str(), path.c_str(), nullptr, std::array<char*, 1>{}.data());
      _exit(127);
    }
    waitpid(pid, &status_, 0);
    return pid;
  }

  bool resume(__ptrace_request request) {
    const long signal = WSTOPSIG(status_) == SIGTRAP ? 0 : WSTOPSIG(status_);
    ptrace(request, pid_, nullptr, signal);
    return waitpid(pid_, &status_, 0) == pid_ && WIFSTOPPED(status_);
  }

  std::shared_ptr<Binary> open(const Mapping& mapping) const {
    if (mapping.path != "[vdso]") {
      return Binary::open(FileDescriptor::open(mapping.path, O_RDONLY), mapping.path);
    }
    std::string image(mapping.range.size(), '\0');
    memory_.read(mapping.range.start, {reinterpret_cast<uint8_t*>(image.data()), image.size()});
    return Binary::from_image(image, mapping.path);
  }

  void read_code_map() {
    for (const Mapping& mapping : read_mappings(pid_)) {
      if (!mapping.executable || code_.find(mapping.range.start) != nullptr) continue;
      const auto module = static_cast<ModuleId>(binaries_.size());
      const std::shared_ptr<Binary> binary = binaries_.emplace_back(open(mapping));
      const auto bias =
          binary ? binary->bias_of_mapping(mapping.range.start, mapping.file_offset) : std::nullopt;
      code_.add({mapping.range, module, bias.value_or(LoadBias()), binary});
    }
  }

  int status_ = 0;
  pid_t pid_;
  TargetMemory memory_;
  CodeMap code_;
  std::vector<std::shared_ptr<Binary>> binaries_;
  std::vector<uint8_t> stack_;
};

}  // namespace sprof
