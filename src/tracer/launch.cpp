#include "tracer/launch.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace sprof {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

int execute_error(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) return errno;
  if (S_ISDIR(file.st_mode)) return EISDIR;
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

std::string launch_remedy(const std::string& command, int error_number) {
  if (error_number == EACCES) return "make it executable with 'chmod +x'";
  if (error_number != ENOENT) return "name an executable file";
  if (command.find('/') != std::string::npos) {
    return access(command.c_str(), F_OK) == 0 ? "its interpreter or loader is missing"
                                              : "check the path";
  }
  return execute_error(command) == 0 ? fmt::format("it is not on PATH, so type ./{}", command)
                                     : "check the name and PATH";
}

}  // namespace

LaunchError::LaunchError(const std::string& command, int error_number)
    : Error("cannot run '{}': {}; {}", command, errno_text(error_number),
            launch_remedy(command, error_number)),
      status(error_number == ENOENT ? kNotFound : kCannotRun) {}

std::string find_program(const std::string& command) {
  if (command.empty() || command.find('/') != std::string::npos) {
    if (const int error = execute_error(command)) throw LaunchError(command, error);
    return command;
  }
  const char* path = std::getenv("PATH");
  std::istringstream directories(std::string(path != nullptr ? path : "/bin:/usr/bin") + ":");
  int error = ENOENT;
  for (std::string directory; std::getline(directories, directory, ':');) {
    std::string candidate = fmt::format("{}/{}", directory.empty() ? "." : directory, command);
    const int found = execute_error(candidate);
    if (found == 0) return candidate;
    if (found == EACCES && access(candidate.c_str(), F_OK) == 0) error = found;
  }
  throw LaunchError(command, error);
}

InheritedSignals InheritedSignals::take_over() {
  InheritedSignals inherited{};
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &inherited.mask);
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &inherited.child_action);
  return inherited;
}

Launch::Launch(std::string program, const std::vector<std::string>& arguments,
               const InheritedSignals& signals)
    : program_(std::move(program)) {
  Pipe gate = Pipe::create();
  Pipe failure = Pipe::create();
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& word : arguments) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  pid_ = fork();
  if (pid_ < 0) throw Error("cannot start a process: {}", errno_text(errno));
  if (pid_ == 0) {
    gate.write_end.close();
    char go = 0;
    if (read(gate.read_end.get(), &go, 1) != 1) _exit(kCannotRun);
    sigaction(SIGCHLD, &signals.child_action, nullptr);
    sigprocmask(SIG_SETMASK, &signals.mask, nullptr);
    execvp(program_.c_str(), words.data());
    write_all(failure.write_end.get(), std::to_string(errno));
    _exit(kCannotRun);
  }
  gate_ = std::move(gate.write_end);
  exec_error_ = std::move(failure.read_end);
}

void Launch::let_go() {
  write_all(gate_.get(), "g");
  gate_.close();
}

void Launch::check_exec() const {
  const std::string error = read_all(exec_error_.get()).value_or("");
  if (!error.empty()) throw LaunchError(program_, std::stoi(error));
}

}  // namespace sprof
