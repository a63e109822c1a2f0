#include "load/perf_data.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <sstream>
#include <vector>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "formats/import/perf_script.hpp"

namespace sprof {
namespace {

constexpr std::string_view kPerfDataMagic = "PERFILE2";

FileDescriptor file_in_memory(unsigned flags) {
  FileDescriptor file(memfd_create("sprof", flags));
  if (!file) throw Error("cannot make a file in memory for perf: {}", errno_text(errno));
  return file;
}

bool starts_as_perf_data(const std::string& path) {
  if (!version_of_regular_file(path)) return false;
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  std::string start(kPerfDataMagic.size(), '\0');
  return file && pread(file.get(), start.data(), start.size(), 0) > 0 && is_perf_data(start);
}

// perf's own advice is an option that sprof does not have.
void check_owner(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || status.st_uid == 0 || status.st_uid == geteuid()) return;
  throw Error(
      "perf reads only your own files and root's; if you trust this one, make a copy of it");
}

// A running `perf script`. It is killed if its output is not read to the end.
class PerfScript {
 public:
  explicit PerfScript(const std::string& path) {
    // Without --no-inline, perf asks addr2line about every frame, which can take hours.
    // A tracepoint's default fields have no period and no address.
    std::array<std::string, 7> words{
        "perf", "script",      "--input=" + path,   "--fields=+pid,+period,+ip,+sym,+dso",
        "--ns", "--no-inline", "--show-lost-events"};
    std::array<char*, words.size() + 1> arguments{};
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    std::vector<char*> environment;  // sprof asks no server unless it is told to.
    for (char** variable = environ; *variable != nullptr; ++variable) {
      if (std::string_view(*variable).starts_with("DEBUGINFOD_URLS=")) continue;
      environment.push_back(*variable);
    }
    environment.push_back(nullptr);

    Pipe pipe = Pipe::create();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe.write_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, messages_.get(), STDERR_FILENO);
    const int error =
        posix_spawnp(&pid_, "perf", &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) {
      throw Error(
          "it is perf's data, and perf cannot be run here ({}); install perf (on Debian, "
          "linux-perf), or save the output of 'perf script' on a machine that has it",
          error == ENOENT ? "it is not on PATH" : errno_text(error));
    }
    output_ = std::move(pipe.read_end);
  }

  PerfScript(const PerfScript&) = delete;
  PerfScript& operator=(const PerfScript&) = delete;

  ~PerfScript() {
    if (pid_ == 0) return;
    kill(pid_, SIGKILL);
    wait();
  }

  // Empty at the end, or an Error if perf has failed.
  std::string_view next_piece() {
    const ssize_t count = TEMP_FAILURE_RETRY(read(output_.get(), buffer_.data(), buffer_.size()));
    if (count < 0) throw Error("cannot read from 'perf script': {}", errno_text(errno));
    if (count > 0) return {buffer_.data(), static_cast<size_t>(count)};
    const int status = wait();
    if (WIFSIGNALED(status)) throw Error("'perf script' died of signal {}", WTERMSIG(status));
    if (status != 0) throw Error("'perf script' failed: {}", messages());
    return {};
  }

  // The start of what it wrote to standard error, as one line.
  std::string messages() const {
    constexpr size_t kMostBytes = 400;
    std::string text(kMostBytes, ' ');
    const bool is_cut = pread(messages_.get(), text.data(), text.size(), 0) == kMostBytes;
    std::istringstream words(text);
    std::string line;
    for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
    return is_cut ? line + "..." : line;
  }

 private:
  int wait() {
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
    pid_ = 0;
    return status;
  }

  pid_t pid_ = 0;
  FileDescriptor messages_ = file_in_memory(MFD_CLOEXEC);
  FileDescriptor output_;
  std::array<char, 65536> buffer_{};
};

}  // namespace

bool is_perf_data(std::string_view bytes) {
  return bytes.starts_with(kPerfDataMagic);
}

bool is_perf_data_file(const std::string& path) {
  return path != "-" && (starts_as_perf_data(path) || starts_as_perf_data(path + "/data"));
}

Profile read_perf_data_file(const std::string& path, const ReadOptions& options) {
  std::signal(SIGCHLD, SIG_DFL);  // If our parent ignored it, perf's exit status would be lost.
  check_owner(path);
  PerfScript perf(path);
  Profile profile = read_perf_script([&] { return perf.next_piece(); }, options);
  if (const std::string messages = perf.messages(); !messages.empty()) {
    profile.recording.notes.push_back("perf script said: " + messages);
  }
  return profile;
}

Profile read_perf_data(std::string_view bytes, const ReadOptions& options) {
  const FileDescriptor copy = file_in_memory(0);
  if (!write_all(copy.get(), bytes)) throw Error("cannot copy it for perf: {}", errno_text(errno));
  return read_perf_data_file(fmt::format("/proc/self/fd/{}", copy.get()), options);
}

}  // namespace sprof
