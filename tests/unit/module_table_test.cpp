#include "record/module_table.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/error.hpp"
#include "symbols/functions_ahead.hpp"
#include "tests/unit/catch2.hpp"
#include "tests/unit/scratch_folder.hpp"

namespace sprof {
namespace {

constexpr int kCannotTry = 77;

// Runs `steps` in a child, which may change its mounts and limits, and gives their result.
int result_in_child(const std::function<int()>& steps) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(steps());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Mapping map_as_code(const std::string& path) {
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  const RuntimeAddress start(reinterpret_cast<uintptr_t>(
      mmap(nullptr, kPageSize, PROT_READ | PROT_EXEC, MAP_PRIVATE, file.get(), 0)));
  for (const Mapping& mapping : read_mappings(getpid())) {
    if (mapping.range.contains(start)) return mapping;
  }
  return {};
}

// The number of the first check that fails.
int resolve_on_overlay(const std::string& top) {
  namespace fs = std::filesystem;
  if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tmpfs", top.c_str(), "tmpfs", 0, nullptr) != 0 || chdir(top.c_str()) != 0) {
    return kCannotTry;
  }
  for (const char* name : {"lower/bin", "upper", "work", "the overlay"})
    fs::create_directories(name);
  // In the layer it has the path of another program.
  fs::copy_file("/bin/cat", "lower/bin/bash");
  const std::string layers =
      fmt::format("lowerdir={0}/lower,upperdir={0}/upper,workdir={0}/work", top);
  if (mount("overlay", "the overlay", "overlay", 0, layers.c_str()) != 0) return kCannotTry;

  const std::string path = top + "/the overlay/bin/bash";
  const Mapping live = map_as_code(path);
  struct stat layer {};
  stat("lower/bin/bash", &layer);
  const Mapping recorded{live.range, 0, layer.st_dev, layer.st_ino, true, "/bin/bash"};
  const auto path_found = [&](pid_t tid) {
    const auto binary = ModuleTable(false).resolve(tid, tid, recorded).binary;
    return binary ? binary->path() : "";
  };
  constexpr pid_t kEnded = INT32_MAX;
  if (path_found(getpid()) != path) return 1;
  if (path_found(kEnded) != path) return 2;
  ModuleTable modules(false);
  if (modules.resolve(getpid(), getpid(), recorded).module !=
      modules.resolve(getpid(), getpid(), live).module) {
    return 3;
  }
  fs::remove(path);
  fs::copy_file("/bin/ls", path);
  return path_found(kEnded).empty() ? 0 : 4;
}

TEST_CASE("a file that perf names as it is in an overlay's layer is found, and no other") {
  const ScratchFolder top;
  const int result = result_in_child([&] { return resolve_on_overlay(top.path()); });
  if (result == kCannotTry) {
    WARN("skipped: an overlay cannot be mounted here");
    return;
  }
  CHECK(result == 0);
}

TEST_CASE("a file that cannot be opened for want of descriptors is tried again") {
  CHECK(result_in_child([] {
          const Mapping mapping = map_as_code("/bin/cat");
          ModuleTable modules(false);
          rlimit files{};
          getrlimit(RLIMIT_NOFILE, &files);
          const rlimit none{0, files.rlim_max};
          errno_text(EMFILE);  // UBSan needs a pipe the first time that it checks a class.
          setrlimit(RLIMIT_NOFILE, &none);
          const ModuleId failed = modules.resolve(getpid(), getpid(), mapping).module;
          const bool has_no_map = modules.read_code_map(getpid(), getpid()).mappings().empty();
          setrlimit(RLIMIT_NOFILE, &files);
          if (modules.modules()[failed].error != EMFILE) return 1;
          if (!has_no_map || modules.notes().at(0).find("Too many open") == std::string::npos)
            return 2;
          return modules.resolve(getpid(), getpid(), mapping).binary ? 0 : 3;
        }) == 0);
}

TEST_CASE("a forked child finds the functions that were being read ahead") {
  const auto bash = Binary::open(FileDescriptor::open("/bin/bash", O_RDONLY), "/bin/bash");
  FunctionsAhead ahead(bash->path(), bash->build_id(), {});
  CHECK(result_in_child([&] { return ahead.is_ready() && !ahead.take().empty() ? 0 : 1; }) == 0);
}

TEST_CASE("functions are read even if no thread can be started") {
  CHECK(result_in_child([] {
          const auto bash = Binary::open(FileDescriptor::open("/bin/bash", O_RDONLY), "/bin/bash");
          const rlimit none{};
          constexpr uid_t kNobody = 65534;  // The limit does not hold for root.
          if ((getuid() == 0 && setuid(kNobody) != 0) || setrlimit(RLIMIT_NPROC, &none) != 0)
            return 1;
          bash->preserve_names();
          bash->read_functions_ahead();
          if (FunctionsAhead::would_delay_fork()) return 2;
          return bash->functions().empty() ? 3 : 0;
        }) == 0);
}

}  // namespace
}  // namespace sprof
