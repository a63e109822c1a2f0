#include "worker/gcov_dump.hpp"

#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "base/staged_file.hpp"
#include "base/tell_user.hpp"
#include "base/text.hpp"
#include "coverage/live_counters.hpp"
#include "formats/gcov/gcov_files.hpp"
#include "record/module_table.hpp"

namespace sprof {
namespace {

std::string read_proc_file(pid_t tid, const char* name) {
  const std::string path = proc_path(tid, name);
  std::optional<std::string> text = read_file(path);
  if (!text) throw Error("cannot read {}: {}", path, errno_text(errno));
  return std::move(*text);
}

std::vector<gid_t> supplementary_groups_in(const std::string& status) {
  constexpr std::string_view kKey = "\nGroups:";
  const size_t key = status.find(kKey);
  if (key == std::string::npos) throw Error("/proc does not say which groups a process is in");
  const size_t start = key + kKey.size();
  std::istringstream line(status.substr(start, status.find('\n', start) - start));
  return {std::istream_iterator<gid_t>(line), {}};
}

// For this thread only, as the ids below are.
bool use_groups(const std::vector<gid_t>& groups) {
  return syscall(SYS_setgroups, groups.size(), groups.data()) == 0;
}

// Neither call reports failure, but each returns the id that was in force.
bool use_file_system_ids(uid_t user, gid_t group) {
  setfsgid(group);
  setfsuid(user);
  return static_cast<gid_t>(setfsgid(group)) == group && static_cast<uid_t>(setfsuid(user)) == user;
}

// Files as the target sees them, and with no more than its rights: it chooses their names, and
// must be able to write them when it exits.
class TargetFiles {
 public:
  explicit TargetFiles(pid_t tid)
      : environment_(read_proc_file(tid, "environ")),
        prefix_(variable_in(environment_, "GCOV_PREFIX"),
                variable_in(environment_, "GCOV_PREFIX_STRIP")),
        root_(proc_path(tid, "root")),
        directory_(proc_path(tid, "cwd/")) {
    const std::string status = read_proc_file(tid, "status");
    const auto file_system_id = [&](const char* key) {
      unsigned id = 0;
      const size_t at = std::min(status.find(key), status.size());
      if (std::sscanf(status.c_str() + at, "%*s %*u %*u %*u %u", &id) != 1) {
        throw Error("its status in /proc does not say who owns it");
      }
      return id;
    };
    const uid_t user = file_system_id("\nUid:");
    const gid_t group = file_system_id("\nGid:");
    // An ordinary user cannot change groups, and gains nothing by keeping them.
    const bool has_its_groups = use_groups(supplementary_groups_in(status)) || user == geteuid();
    if (has_its_groups && use_file_system_ids(user, group)) return;
    restore_identity();
    throw Error("its files must be written as user {} and group {}; run sprof as those", user,
                group);
  }
  TargetFiles(const TargetFiles&) = delete;
  TargetFiles& operator=(const TargetFiles&) = delete;
  ~TargetFiles() { restore_identity(); }

  std::string reach(const std::string& compiled_path) const {
    const std::string path = prefix_.apply(compiled_path);
    return (path.starts_with('/') ? root_ : directory_) + path;
  }

 private:
  void restore_identity() const {
    use_file_system_ids(geteuid(), getegid());
    use_groups(own_groups_);
  }

  std::vector<gid_t> own_groups_ = supplementary_groups_in(read_proc_file(gettid(), "status"));
  std::string environment_;
  GcovPrefix prefix_;
  std::string root_;
  std::string directory_;
};

GcovData to_gcov_data(const CountedObject& object) {
  const std::optional<GcovVersion> version = GcovVersion::from_word(object.version);
  if (!version || (object.is_from_clang && !version->is_clangs())) {
    throw Error("its gcov version, {:#x}, is not one that clang 11 or later writes",
                object.version);
  }
  GcovData data{*version, object.stamp, object.checksum, object.is_new_run ? 1U : 0U};
  for (const CountedObject::Function& function : object.functions) {
    const uint32_t graph_checksum = version->is_at_least(4, 7) ? function.graph_checksum : 0;
    data.functions.push_back({{function.number, function.line_checksum, graph_checksum},
                              function.counters,
                              function.is_present});
    if (object.is_from_clang) continue;
    for (const uint64_t count : function.counters) {
      data.sum_of_maxima = std::max(data.sum_of_maxima, static_cast<uint32_t>(count));
    }
  }
  return data;
}

// In place, as the runtimes write: one that waits for the lock has this very file open.
void add_to_file(const std::string& path, int file, GcovData data) {
  const std::string old = read_gcov_file(path).value_or("");
  try {
    if (!old.empty()) data = add_gcov_data(data, read_gcda(old));
  } catch (const Error& error) {
    const std::string kept = unused_name_beside(path);
    StagedFile(kept, old).commit();
    tell_user(fmt::format("{} was set aside as {}: {}", path, file_name(kept), error.what()));
  }
  data.runs = std::max(data.runs, 1U);
  const auto overwrite = [&](const std::string& bytes) {
    return lseek(file, 0, SEEK_SET) == 0 && write_all(file, bytes) &&
           ftruncate(file, static_cast<off_t>(bytes.size())) == 0;
  };
  if (overwrite(write_gcda(data, GcdaAudience::Runtime))) return;
  const int cause = errno;
  overwrite(old);
  throw Error("cannot write {}: {}", path, errno_text(cause));
}

// A dump that fails later must not leave an empty file, which gcov would refuse.
void start_file(const std::string& path, int file, const CountedObject& uncounted) {
  if (lseek(file, 0, SEEK_END) != 0) return;
  if (!write_all(file, write_gcda(to_gcov_data(uncounted), GcdaAudience::Runtime))) {
    throw Error("cannot write {}: {}", path, errno_text(errno));
  }
}

// Such as a library that was deleted, which only root can still open.
void warn_of_unread_modules(const ModuleTable& modules, const CodeMap& code) {
  for (const CodeMapping& mapping : code.mappings()) {
    if (mapping.binary || mapping.module == kNoModule) continue;
    tell_user(fmt::format("cannot read {}, so any counters of its own may be missed",
                          modules.modules()[mapping.module].path));
  }
}

std::vector<CountedObject> find_objects_in(const CodeMap& code, const TargetMemory& memory) {
  if (code.mappings().empty()) throw Error("its mappings cannot be read from /proc");
  std::vector<CountedObject> objects = find_counted_objects(code, memory);
  if (objects.empty()) {
    throw Error(
        "it has none; it must be built with --coverage and keep its symbols, or else use "
        "'sprof attach --coverage DIR'");
  }
  for (const CountedObject& object : objects) {
    to_gcov_data(object);  // Refuse before any is written.
  }
  return objects;
}

}  // namespace

void dump_gcov_counters(pid_t pid, bool is_quiet) try {
  const std::optional<pid_t> tid = live_thread_of(pid);
  if (!tid) throw Error("there is no such process");
  const TargetMemory memory(*tid);
  if (!memory.is_open()) throw Error("its memory cannot be read; see 'sprof doctor {}'", pid);
  ModuleTable modules(false);
  const CodeMap code = modules.read_code_map(pid, *tid);
  warn_of_unread_modules(modules, code);
  std::vector<CountedObject> objects = find_objects_in(code, memory);

  // Every lock is taken first: once the target is stopped, it could never release one of its own.
  allow_all_descriptors();
  std::map<std::string, FileDescriptor> locks;
  std::vector<std::string> paths;
  {
    const TargetFiles target(*tid);
    for (const CountedObject& object : objects) {
      locks[paths.emplace_back(target.reach(object.path))];
    }
    for (auto& [path, lock] : locks) {
      make_directories(path.substr(0, path.rfind('/')));
      lock = open_locked(path);
    }
    for (size_t index = 0; index < objects.size(); ++index) {
      start_file(paths[index], locks.at(paths[index]).get(), objects[index]);
    }
  }
  const size_t held = take_counters(pid, code, memory, objects, [&](size_t index) {
    const TargetFiles target(*tid);
    add_to_file(paths[index], locks.at(paths[index]).get(), to_gcov_data(objects[index]));
  });
  if (held > 0) {
    tell_user(
        fmt::format("{} counters of a loop that is running are in registers; they are left "
                    "for a later dump, and that function's counts are too low until then",
                    held));
  }
  if (!is_quiet) {
    tell_user(fmt::format("wrote {} gcda file{} of process {}", locks.size(),
                          locks.size() == 1 ? "" : "s", pid));
  }
} catch (const Error& error) {
  throw Error("cannot dump the gcov counters of process {}: {}", pid, error.what());
}

}  // namespace sprof
