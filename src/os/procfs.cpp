#include "os/procfs.hpp"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <memory>
#include <set>
#include <sstream>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/shortage.hpp"

namespace sprof {
namespace {

std::string_view status_field(std::string_view status, std::string_view label) {
  const size_t found = status.find(label);
  if (found == std::string_view::npos) return "0";
  const size_t start = found + label.size();
  return status.substr(start, status.find('\n', start) - start);
}

template <typename Number>
Number status_number(std::string_view text, int base = 10) {
  return static_cast<Number>(std::strtoull(text.data(), nullptr, base));
}

std::string_view after_tab(std::string_view text, size_t tab) {
  return text.substr(tab + 1);  // With no tab, npos + 1 keeps the whole text.
}

std::unordered_map<pid_t, int> kept_mappings;

std::string read_maps_text(pid_t tid) {
  if (auto text = read_file(proc_path(tid, "maps"))) return std::move(*text);
  const auto kept = kept_mappings.find(kept_mappings.contains(tid) ? tid : status_of(tid).pid);
  if (kept == kept_mappings.end() || lseek(kept->second, 0, SEEK_SET) != 0) return "";
  return read_all(kept->second).value_or("");
}

// The name before the numbers may itself hold spaces and parentheses.
std::string read_stat_numbers(pid_t pid) {
  const std::string text = read_file(proc_path(pid, "stat")).value_or("");
  return text.substr(text.rfind(')') + 1);
}

}  // namespace

std::string proc_path(pid_t tid, std::string_view entry) {
  return fmt::format("/proc/{}/{}", tid, entry);
}

std::string task_path(pid_t tid, std::string_view entry) {
  return fmt::format("/proc/{0}/task/{0}/{1}", tid, entry);
}

std::string read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return {target.data(), size < 0 ? 0 : static_cast<size_t>(size)};
}

void check_procfs() {
  if (read_link("/proc/self") != std::to_string(getpid())) {
    throw Error("/proc is missing, or belongs to another namespace of process ids; mount it anew");
  }
}

bool has_vanished(pid_t tid) {
  return tid <= 0 || (kill(tid, 0) != 0 && errno == ESRCH);
}

// With hidepid, a process that is closed to us has no directory.
bool open_was_refused(pid_t tid) {
  return errno == EACCES || errno == EPERM || (errno == ENOENT && !has_vanished(tid));
}

std::vector<pid_t> list_threads(pid_t pid) {
  std::vector<pid_t> threads;
  const std::string path = proc_path(pid, "task");
  std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory && draw_on_reserve(errno)) directory.reset(opendir(path.c_str()));
  if (!directory) return threads;
  while (const dirent* entry = readdir(directory.get())) {
    if (entry->d_name[0] != '.') threads.push_back(std::atoi(entry->d_name));
  }
  return threads;
}

std::vector<pid_t> list_children_of_thread(pid_t tid) {
  std::vector<pid_t> children;
  std::istringstream words(read_file(task_path(tid, "children")).value_or(""));
  for (pid_t child = 0; words >> child;) children.push_back(child);
  return children;
}

std::vector<pid_t> list_children(pid_t pid) {
  std::vector<pid_t> children;
  for (const pid_t tid : list_threads(pid)) {
    const std::vector<pid_t> of_thread = list_children_of_thread(tid);
    children.insert(children.end(), of_thread.begin(), of_thread.end());
  }
  return children;
}

std::vector<pid_t> descendants_of(const std::vector<pid_t>& roots) {
  std::set<pid_t> seen(roots.begin(), roots.end());
  seen.insert({getpid(), getppid()});
  std::vector<pid_t> family = roots;
  for (size_t index = 0; index < family.size(); ++index) {
    for (const pid_t child : list_children(family[index])) {
      if (seen.insert(child).second) family.push_back(child);
    }
  }
  return {family.begin() + static_cast<ptrdiff_t>(roots.size()), family.end()};
}

std::optional<pid_t> live_thread_of(pid_t pid) {
  const auto is_alive = [](pid_t tid) {
    const auto status = read_status(tid);
    return status ? !status->is_dead() : !has_vanished(tid);
  };
  if (is_alive(pid)) return pid;
  for (const pid_t tid : list_threads(pid)) {
    if (is_alive(tid)) return tid;
  }
  return std::nullopt;
}

pid_t live_thread_or_leader(pid_t pid) {
  return live_thread_of(pid).value_or(pid);
}

std::optional<TaskStatus> read_status(pid_t tid) {
  const auto text = read_file(task_path(tid, "status"));
  if (!text || text->empty()) return std::nullopt;
  const auto field = [&](std::string_view label) { return status_field(*text, label); };
  const auto has = [&](std::string_view label) { return text->find(label) != std::string::npos; };
  const std::string_view users = field("\nUid:\t");
  const std::string_view nested_pids = field("\nNStgid:\t");
  const std::string_view nested_tids = field("\nNSpid:\t");
  return TaskStatus{
      .name = std::string(field("Name:\t")),
      .state = field("\nState:\t")[0],
      .pid = status_number<pid_t>(field("\nTgid:\t")),
      .pid_in_namespace = status_number<pid_t>(after_tab(nested_pids, nested_pids.rfind('\t'))),
      .tid_in_namespace = status_number<pid_t>(after_tab(nested_tids, nested_tids.rfind('\t'))),
      .parent = status_number<pid_t>(field("\nPPid:\t")),
      .tracer = status_number<pid_t>(field("\nTracerPid:\t")),
      .real_user = status_number<uid_t>(users),
      .effective_user = status_number<uid_t>(after_tab(users, users.find('\t'))),
      .blocked_signals = status_number<uint64_t>(field("\nSigBlk:\t"), 16),
      .ignored_signals = status_number<uint64_t>(field("\nSigIgn:\t"), 16),
      .caught_signals = status_number<uint64_t>(field("\nSigCgt:\t"), 16),
      .capabilities = status_number<uint64_t>(field("\nCapEff:\t"), 16),
      .seccomp_mode = status_number<unsigned>(field("\nSeccomp:\t")),
      .seccomp_filters = has("\nSeccomp_filters:")
                             ? std::optional(status_number<unsigned>(field("\nSeccomp_filters:\t")))
                             : std::nullopt,
      .no_new_privileges = field("\nNoNewPrivs:\t") == "1",
      .has_shadow_stack = field("\nx86_Thread_features:").find("shstk") != std::string_view::npos,
      .may_have_shadow_stack = has("\nx86_Thread_features:"),
      .mapped_bytes = status_number<uint64_t>(field("\nVmSize:")) * 1024,
      .locked_bytes = status_number<uint64_t>(field("\nVmLck:")) * 1024,
      .sleeps = status_number<uint64_t>(field("\nvoluntary_ctxt_switches:\t")),
  };
}

TaskStatus status_of(pid_t tid) {
  return read_status(tid).value_or(TaskStatus{});
}

std::string pid_namespace_of(pid_t tid) {
  return read_link(proc_path(tid, "ns/pid"));
}

bool is_in_first_user_namespace(pid_t tid) {
  // That one maps every id. A kernel without user namespaces has no such file.
  const auto map = read_file(proc_path(tid, "uid_map"));
  return map ? map->find("4294967295") != std::string::npos : errno == ENOENT;
}

bool is_in_background(pid_t pid) {
  pid_t group = 0;
  pid_t foreground = 0;
  return std::sscanf(read_stat_numbers(pid).c_str(), " %*c %*s %d %*s %*s %d", &group,
                     &foreground) == 2 &&
         foreground > 0 && foreground != group;
}

const char* variable_in(const std::string& environment, std::string_view name) {
  const std::string prefix = std::string(name) + '=';
  for (size_t at = 0; at < environment.size(); at += std::strlen(&environment[at]) + 1) {
    if (environment.compare(at, prefix.size(), prefix) == 0)
      return &environment[at + prefix.size()];
  }
  return nullptr;
}

std::optional<std::chrono::nanoseconds> read_process_clock(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::optional<ProcessTimes> read_process_times(pid_t pid) {
  const auto total = read_process_clock(pid);
  if (!total) return std::nullopt;
  const std::string numbers = read_stat_numbers(pid);
  long system = 0;
  long children_user = 0;
  long children_system = 0;
  if (std::sscanf(numbers.c_str(), " %*c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld %ld %ld",
                  &system, &children_user, &children_system) != 3) {
    return std::nullopt;
  }
  const auto tick = std::chrono::nanoseconds(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
  return ProcessTimes{{*total, system * tick},
                      {(children_user + children_system) * tick, children_system * tick}};
}

KeptMappings::KeptMappings(pid_t tid)
    : tid_(tid), file_(FileDescriptor::open(proc_path(tid, "maps"), O_RDONLY)) {
  if (file_ && descriptors_are_scarce(2 * file_.get())) file_.close();
  if (file_) kept_mappings[tid] = file_.get();
}

void KeptMappings::close() {
  const auto kept = kept_mappings.find(tid_);
  // After an exec the entry is the new program's.
  if (kept != kept_mappings.end() && kept->second == file_.get()) kept_mappings.erase(kept);
  file_.close();
}

std::vector<Mapping> read_mappings(pid_t tid) {
  std::vector<Mapping> mappings;
  std::istringstream lines(read_maps_text(tid));
  for (std::string line; std::getline(lines, line);) {
    Mapping mapping;
    std::array<char, 5> permissions{};
    unsigned major = 0;
    unsigned minor = 0;
    int path_start = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
                    &mapping.range.start.value, &mapping.range.end.value, permissions.data(),
                    &mapping.file_offset, &major, &minor, &mapping.inode, &path_start) != 7) {
      continue;
    }
    mapping.device = makedev(major, minor);
    mapping.executable = permissions[2] == 'x';
    mapping.path = line.substr(static_cast<size_t>(path_start));
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

std::string mapped_file_link(pid_t tid, RuntimeRange mapping) {
  return fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.start.value, mapping.end.value);
}

std::optional<Abi> read_abi(pid_t tid) {
  const FileDescriptor program = FileDescriptor::open(proc_path(tid, "exe"), O_RDONLY);
  uint8_t elf_class = 0;
  if (pread(program.get(), &elf_class, 1, EI_CLASS) != 1) return std::nullopt;
  return elf_class == ELFCLASS32 ? Abi::I386 : Abi::X86_64;
}

std::optional<uint64_t> read_auxiliary_value(pid_t tid, Abi abi, uint64_t type) {
  const std::string vector = read_file(proc_path(tid, "auxv")).value_or("");
  for (ByteReader reader(vector); reader.remaining() >= 2 * word_size(abi);) {
    const uint64_t found = reader.read_word(word_size(abi));
    const uint64_t value = reader.read_word(word_size(abi));
    if (found == type) return value;
  }
  return std::nullopt;
}

}  // namespace sprof
