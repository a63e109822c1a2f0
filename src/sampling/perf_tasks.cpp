#include "sampling/perf_tasks.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "base/file_descriptor.hpp"

namespace sprof {
namespace {

struct TaskState {
  enum { Unknown, Alive, Ended } state = Unknown;
  std::string name;
};

// A thread's events end well before its state shows it as a zombie, but after this flag is set.
TaskState read_task_state(pid_t tid) {
  constexpr unsigned kExitingFlag = 0x4;  // PF_EXITING.
  const auto text = read_file(task_path(tid, "stat"));
  if (!text) return {errno == ENOENT || errno == ESRCH ? TaskState::Ended : TaskState::Unknown};
  const size_t name_start = text->find('(') + 1;
  const size_t name_end = text->rfind(')');
  unsigned flags = 0;
  if (name_end == std::string::npos ||
      std::sscanf(text->c_str() + name_end, ") %*c %*s %*s %*s %*s %*s %u", &flags) != 1) {
    return {};
  }
  return {(flags & kExitingFlag) != 0 ? TaskState::Ended : TaskState::Alive,
          text->substr(name_start, name_end - name_start)};
}

}  // namespace

bool is_known_to_have_ended(pid_t tid) {
  return read_task_state(tid).state == TaskState::Ended;
}

void PerfTasks::add(TaskId task) {
  processes_[task.pid].threads.insert(task.tid);
  if (task.tid == task.pid) survivors_.erase(task.pid);
}

void PerfTasks::forget(TaskId task) {
  const auto process = processes_.find(task.pid);
  if (process == processes_.end()) return;
  process->second.threads.erase(task.tid);
  if (process->second.threads.empty()) processes_.erase(process);
}

void PerfTasks::on_start(TaskId task, pid_t parent_pid) {
  add(task);
  if (const auto parent = processes_.find(parent_pid); parent != processes_.end()) {
    processes_.at(task.pid).name = parent->second.name;
  }
  sink_.on_task_start(task, parent_pid);
}

void PerfTasks::on_name(TaskId task, std::string name, bool is_exec) {
  if (is_exec) {
    processes_.erase(task.pid);
    sink_.on_exec(task.pid);
  }
  add(task);
  if (task.tid == task.pid) processes_.at(task.pid).name = name;
  sink_.on_name(task, std::move(name));
}

// The kernel reports an exit when it takes the events away from a process that runs a privileged
// program. So it does for a leader whose place is taken by a thread that calls exec, but then the
// record of that exec follows.
void PerfTasks::on_end(TaskId task) {
  forget(task);
  sink_.on_task_end(task);
  if (task.tid != task.pid) return;
  if (TaskState task_state = read_task_state(task.tid); task_state.state == TaskState::Alive) {
    survivors_[task.pid] = {std::move(task_state.name), now()};
  }
}

void PerfTasks::note_ended_measurements(Instant before) {
  std::erase_if(survivors_, [&](const auto& entry) {
    if (entry.second.since >= before) return false;
    notes_.add(fmt::format(
        "{} and its children were not sampled: the kernel ends perf's measurement of a process "
        "that runs a set-uid, set-gid or unreadable program; as root, use --clock ptrace",
        entry.second.name));
    return true;
  });
}

std::vector<TaskId> PerfTasks::list() const {
  std::vector<TaskId> tasks;
  for (const auto& [pid, process] : processes_) {
    for (const pid_t tid : process.threads) tasks.push_back({pid, tid});
  }
  return tasks;
}

std::vector<TaskId> PerfTasks::find_new(const std::function<bool(pid_t)>& is_wanted_child) {
  std::vector<TaskId> found;
  std::vector<pid_t> family;
  family.reserve(processes_.size());
  for (const auto& [pid, process] : processes_) family.push_back(pid);
  for (size_t index = 0; index < family.size(); ++index) {
    const pid_t pid = family[index];
    for (const pid_t tid : list_threads(pid)) {
      const auto process = processes_.find(pid);
      if (process != processes_.end() && process->second.threads.contains(tid)) continue;
      TaskState task_state = read_task_state(tid);
      if (task_state.state == TaskState::Ended) continue;
      processes_[pid].threads.insert(tid);
      if (tid == pid) processes_[pid].name = std::move(task_state.name);
      found.push_back({pid, tid});
    }
    for (const pid_t child : list_children(pid)) {
      if (!processes_.contains(child) && is_wanted_child(child)) family.push_back(child);
    }
  }
  return found;
}

std::vector<TaskId> PerfTasks::find_ended() {
  std::vector<TaskId> ended = list();
  std::erase_if(ended, [](TaskId task) { return !is_known_to_have_ended(task.tid); });
  for (const TaskId task : ended) {
    forget(task);
    sink_.on_task_end(task);
  }
  return ended;
}

// A process that has a new name, and none of the other threads that it had, is taken to have called
// exec. If it has not, the only cost is that its two names get a row each.
void PerfTasks::find_new_names() {
  for (const TaskId task : list()) {
    TaskState task_state = read_task_state(task.tid);
    if (task_state.state != TaskState::Alive) continue;
    const KnownProcess& process = processes_.at(task.pid);
    const bool is_exec = task.tid == task.pid && process.threads.size() == 1 &&
                         !process.name.empty() && process.name != task_state.name;
    on_name(task, std::move(task_state.name), is_exec);
  }
}

}  // namespace sprof
