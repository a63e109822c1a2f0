#include "tracer/tracee_table.hpp"

namespace sprof {
namespace {

template <typename Value>
Value* find_in(const std::unordered_map<pid_t, std::unique_ptr<Value>>& table, pid_t id) {
  const auto found = table.find(id);
  return found == table.end() ? nullptr : found->second.get();
}

template <typename Value>
std::vector<Value*> all_in(const std::unordered_map<pid_t, std::unique_ptr<Value>>& table) {
  std::vector<Value*> all;
  all.reserve(table.size());
  for (const auto& [id, value] : table) all.push_back(value.get());
  return all;
}

}  // namespace

Thread* TraceeTable::find_thread(pid_t tid) const {
  return find_in(threads_, tid);
}

Process* TraceeTable::find_process(pid_t pid) const {
  return find_in(processes_, pid);
}

std::vector<Thread*> TraceeTable::threads() const {
  return all_in(threads_);
}

std::vector<Process*> TraceeTable::processes() const {
  return all_in(processes_);
}

std::shared_ptr<AddressSpace> TraceeTable::open_space(pid_t tid) {
  auto space = std::make_shared<AddressSpace>(tid);
  space->memory.fall_back_on([this, wanted = space.get()](bool must_be_stopped) {
    pid_t found = 0;
    for (const auto& [other, thread] : threads_) {
      if (thread->process->space.get() != wanted) continue;
      if (thread->state == RunState::Stopped) return other;
      // A leader may have exited without a word.
      if (!must_be_stopped && (found == 0 || other != thread->process->pid)) found = other;
    }
    return found;
  });
  return space;
}

Process& TraceeTable::add_process(pid_t pid, std::shared_ptr<AddressSpace> space, Abi abi) {
  withdrawn_.erase(pid);  // The id is in use again.
  return *(processes_[pid] = std::make_unique<Process>(Process{pid, abi, std::move(space)}));
}

Thread& TraceeTable::add_thread(Process& process, pid_t tid) {
  Thread& thread = *(threads_[tid] = std::make_unique<Thread>(Thread{tid, &process}));
  process.threads.push_back(&thread);
  activity_.add(process.pid, tid);
  return thread;
}

void TraceeTable::remove_thread(Thread& thread) {
  if (thread.state == RunState::Gone) return;
  Process& process = *thread.process;
  thread.state = RunState::Gone;
  std::erase(process.threads, &thread);
  ended_.emplace_back(std::move(threads_.extract(thread.tid).mapped()));
  hooks_.forget_thread(thread.tid);
  observers_.notify(&TraceObserver::on_thread_end, thread);
  activity_.remove(thread.tid);
  if (!process.threads.empty()) return;
  hooks_.forget_process(process);
  ended_.emplace_back(std::move(processes_.extract(process.pid).mapped()));
  observers_.notify(&TraceObserver::on_process_end, process);
  if (process.space.use_count() > 1) return;
  // Hundreds may end in one turn of the event loop.
  process.space->memory.close();
  process.space->mappings.close();
}

void TraceeTable::discard(Process& process) {
  for (const Thread* thread : process.threads) {
    hooks_.forget_thread(thread->tid);
    activity_.remove(thread->tid);
    threads_.erase(pid_t{thread->tid});
  }
  processes_.erase(pid_t{process.pid});
}

// Whichever thread calls exec takes the leader's id, and the leader vanishes without a report.
Thread* TraceeTable::rename_after_exec(pid_t pid, pid_t former_tid) {
  Thread* thread = find_thread(former_tid);
  if (thread == nullptr) return nullptr;
  for (Thread* other : std::vector(thread->process->threads)) {
    if (other != thread) remove_thread(*other);
  }
  hooks_.forget_thread(former_tid);
  if (former_tid == pid) return thread;
  activity_.remove(former_tid);
  activity_.add(pid, pid);
  threads_[pid] = std::move(threads_.extract(former_tid).mapped());
  thread->tid = pid;
  return thread;
}

}  // namespace sprof
