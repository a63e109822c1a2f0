#include "record/sample_collector.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>
#include <set>

#include "record/frame_pointer_search.hpp"
#include "record/mpi_ranks.hpp"

namespace sprof {
namespace {

constexpr uint64_t kSamplesPerTitleCheck = 256;
constexpr std::chrono::milliseconds kNameLifetime(50);
constexpr uint64_t kSamplesOfNewThread = 16;  // It may name itself, and then sleep for good.

SampleOutcome outcome_of(const Walk& walk) {
  return {.is_whole = walk.end == WalkEnd::Complete,
          .lacked_stack = walk.end == WalkEnd::StackMissing,
          .lacked_registers = walk.end == WalkEnd::RegisterMissing,
          .stack_top = walk.stack_top};
}

ThreadState state_of(const RawSample& sample) {
  return sample.snapshot.in_kernel ? ThreadState::InKernel : ThreadState::Running;
}

std::string name_now(pid_t tid) {
  std::string name = read_file(task_path(tid, "comm")).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

// What the process wrote over its arguments, as servers do; else empty. Nothing if it cannot be
// read, as when the process has ended.
std::optional<std::string> title_now(pid_t tid) {
  constexpr size_t kLongestTitle = 200;
  const std::string arguments = read_file(proc_path(tid, "cmdline")).value_or("");
  if (arguments.empty()) return std::nullopt;
  std::string first = arguments.substr(0, arguments.find('\0'));
  const bool is_padded = arguments.size() > first.size() + 1 &&
                         arguments.find_first_not_of('\0', first.size()) == std::string::npos;
  if (!is_padded && first.find(' ') == std::string::npos) return "";
  // A program's path may hold a space too, and its one argument may be empty.
  std::error_code ignored;
  const auto program = std::filesystem::read_symlink(proc_path(tid, "exe"), ignored);
  if (std::filesystem::path(first).filename() == program.filename()) return "";
  first.erase(first.find_last_not_of(' ') + 1);
  return first.substr(0, kLongestTitle);
}

// During exec and exit, the kernel works for a thread that has no user code or stack.
bool has_no_user_side(const RawSample& sample, const Frame& leaf) {
  const DwarfRegisters& registers = sample.snapshot.registers;
  const bool is_in_system_call =
      static_cast<int32_t>(registers.values[DwarfRegisters::kResult]) == -ENOSYS;
  return sample.snapshot.in_kernel &&
         (leaf.module == kNoModule || (sample.snapshot.stack.empty() && is_in_system_call));
}

}  // namespace

SampleCollector::SampleCollector(const RecordOptions& options, ModuleTable& modules,
                                 SampleStore& store, CpuLedger& ledger, PythonStacks& python,
                                 const Instruments& instruments)
    : modules_(modules),
      store_(store),
      ledger_(ledger),
      python_(python),
      instruments_(instruments),
      unwinder_(Unwinder::create(options.unwind)) {}

void SampleCollector::report_threads_to(Activity* activity) {
  activity_ = activity;
  for (const auto& [pid, process] : processes_) {
    for (const auto& [tid, thread] : process.threads) activity_->add(pid, tid);
  }
}

bool SampleCollector::has_live_process() const {
  return std::any_of(processes_.begin(), processes_.end(),
                     [](const auto& entry) { return live_thread_of(entry.first); });
}

void SampleCollector::clear() {
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) {
      thread.id.reset();
      thread.elapsed_until.reset();
    }
  }
  store_.clear();
}

SampleCollector::KnownThread& SampleCollector::thread_of(TaskId task) {
  const auto [process, is_new_process] = processes_.try_emplace(task.pid);
  if (is_new_process) {
    process->second.has_missed_events = true;
    ledger_.add(task.pid, false);
  }
  const auto [thread, is_new] = process->second.threads.try_emplace(task.tid);
  if (is_new && activity_ != nullptr) activity_->add(task.pid, task.tid);
  return thread->second;
}

SampleCollector::KnownThread* SampleCollector::find_thread(TaskId task) {
  const auto process = processes_.find(task.pid);
  if (process == processes_.end()) return nullptr;
  const auto thread = process->second.threads.find(task.tid);
  return thread == process->second.threads.end() ? nullptr : &thread->second;
}

void SampleCollector::on_task_start(TaskId task, pid_t parent_pid) {
  KnownThread& thread = thread_of(task);
  KnownProcess& process = processes_.at(task.pid);
  const auto parent = processes_.find(parent_pid);
  if (parent == processes_.end()) return;
  if (parent_pid != task.pid) {
    process.name = parent->second.name;
    process.code.inherit(parent->second.code);
    process.has_missed_events = parent->second.has_missed_events;
  }
  thread.name = process.name;
}

void SampleCollector::on_fork(pid_t child, pid_t parent, Instant time) {
  modules_.on_fork(child, parent, time);
}

void SampleCollector::forget_thread(KnownProcess& process, pid_t tid) {
  if (activity_ != nullptr) activity_->remove(tid);
  if (const auto id = process.threads.at(tid).id) store_.end_thread(*id);
  process.threads.erase(tid);
}

void SampleCollector::on_task_end(TaskId task) {
  const auto process = processes_.find(task.pid);
  if (process == processes_.end() || !process->second.threads.contains(task.tid)) return;
  forget_thread(process->second, task.tid);
  python_.forget_thread(task);
  if (!process->second.threads.empty()) return;
  ledger_.settle(task.pid);
  modules_.on_program_end(task.pid);
  python_.forget_program(task.pid);
  processes_.erase(process);
}

void SampleCollector::on_exec(pid_t pid) {
  thread_of({pid, pid});
  KnownProcess& process = processes_.at(pid);
  std::vector<pid_t> others;
  for (const auto& [tid, thread] : process.threads) others.push_back(tid);
  std::erase(others, pid);
  for (const pid_t tid : others) forget_thread(process, tid);
  if (activity_ != nullptr) activity_->renew(pid);
  KnownThread& leader = process.threads[pid];
  if (leader.id) store_.end_thread(*leader.id);
  leader = {.elapsed_until = leader.elapsed_until};
  process.name.clear();
  process.code.start_program();
  modules_.on_program_end(pid);
  process.labels.reset();
  python_.forget_program(pid);
  process.has_missed_events = false;
}

void SampleCollector::on_name(TaskId task, std::string name) {
  KnownThread& thread = thread_of(task);
  KnownProcess& process = processes_.at(task.pid);
  if (task.tid == task.pid) process.name = name;
  thread.name = std::move(name);
  if (thread.id) store_.thread(*thread.id).name = thread.name;
}

void SampleCollector::read_name(TaskId task) {
  if (std::string name = name_now(task.tid); !name.empty()) on_name(task, std::move(name));
}

void SampleCollector::on_mapping(TaskId task, const Mapping& mapping) {
  thread_of(task);
  processes_.at(task.pid).code.add(modules_.resolve(task.pid, task.tid, mapping));
}

void SampleCollector::on_events_missed() {
  std::vector<TaskId> ended;
  std::vector<TaskId> started;
  for (auto& [pid, process] : processes_) {
    process.has_missed_events = true;
    if (activity_ == nullptr) continue;
    const std::vector<pid_t> now_there = list_threads(pid);
    const std::set<pid_t> alive(now_there.begin(), now_there.end());
    for (const pid_t tid : alive) started.push_back({pid, tid});
    for (const auto& [tid, thread] : process.threads) {
      if (!alive.contains(tid) && !task_exists(tid)) ended.push_back({pid, tid});
    }
  }
  for (const TaskId task : started) thread_of(task);
  for (const TaskId task : ended) on_task_end(task);
}

ThreadId SampleCollector::id_of(TaskId task) {
  KnownThread& thread = thread_of(task);
  if (thread.id) return *thread.id;
  KnownProcess& process = processes_.at(task.pid);
  if (thread.name.empty()) read_name(task);
  if (process.name.empty()) process.name = name_now(task.pid);
  thread.id = store_.add_thread({task.pid, task.tid, thread.name, process.name});
  describe_process(task, *thread.id);
  return *thread.id;
}

ThreadId SampleCollector::thread_id(TaskId task) {
  if (find_thread(task) != nullptr) return id_of(task);
  // It has ended, or perf has yet to tell of it. Its names join it to its later row in the file.
  return store_.builder().thread({task.pid, task.tid, name_now(task.tid), name_now(task.pid)});
}

void SampleCollector::describe_process(TaskId task, ThreadId thread) {
  thread_of(task).title_read = now();
  if (auto title = title_now(task.tid)) store_.thread(thread).process_title = std::move(*title);
  std::optional<Labels>& labels = processes_.at(task.pid).labels;
  if (!labels) labels = read_rank_label(task.tid);
  if (labels) store_.thread(thread).labels = *labels;
}

Walk SampleCollector::walk_once(const RawSample& sample, const CodeMap& code) {
  const Walk walk = unwinder_->walk(sample.snapshot, code, frames_);
  if (walk.end != WalkEnd::RegisterMissing) return walk;
  return search_frame_pointer(*unwinder_, sample.snapshot, code, walk, frames_);
}

std::optional<Walk> SampleCollector::walk(RawSample& sample) {
  KnownThread& thread = thread_of(sample.task);
  KnownProcess& process = processes_.at(sample.task.pid);
  // Only perf tells of a new name, and nothing tells of a new title.
  ++thread.samples;
  if (sample.is_live &&
      (thread.samples < kSamplesOfNewThread || sample.time - thread.name_read > kNameLifetime)) {
    thread.name_read = sample.time;
    read_name(sample.task);
  }
  // A sample that has waited in perf's ring may be older than the last reading.
  if (thread.id && sample.time > thread.title_read &&
      (std::has_single_bit(thread.samples) || thread.samples % kSamplesPerTitleCheck == 0)) {
    describe_process(sample.task, *thread.id);
  }
  if (!sample.is_live && std::exchange(process.has_missed_events, false)) {
    process.code.catch_up(sample.task, modules_);
  }
  for (const auto& instrument : instruments_) {
    if (instrument->translate(sample.task.pid, sample.snapshot)) return std::nullopt;
  }
  Walk walk = walk_once(sample, process.code.map_for(sample, modules_));
  if (!has_no_user_side(sample, frames_.front()) &&
      process.code.refresh_if_stale(sample, walk, frames_, modules_)) {
    walk = walk_once(sample, process.code.map_for(sample, modules_));
  }
  python_.add_to_sample(sample, walk, process.code.map_for(sample, modules_), frames_);
  return walk;
}

std::optional<Walk> SampleCollector::walk_running(RawSample& sample) {
  std::optional<Walk> walked = walk(sample);
  if (!walked) return std::nullopt;
  if (has_no_user_side(sample, frames_.front())) {
    frames_.clear();
    walked = Walk{};
  }
  frames_.insert(frames_.begin(), sample.kernel_stack.size(), {});
  for (size_t index = 0; index < sample.kernel_stack.size(); ++index) {
    frames_[index] = {modules_.kernel_module(), ElfAddress(sample.kernel_stack[index]), index > 0};
  }
  return walked;
}

SampleOutcome SampleCollector::on_sample(RawSample& sample) {
  const std::optional<Walk> walked = walk_running(sample);
  if (!walked) {
    on_own_work(sample.task, TimeSpan::ending_at(sample.time, sample.cpu));
    return {};
  }
  store_.add_running(id_of(sample.task), frames_, walked->end, state_of(sample), sample.cpu,
                     sample.time);
  return outcome_of(*walked);
}

void SampleCollector::add_event_measures(std::span<const EventRequest> events) {
  for (const EventRequest& event : events) {
    event_measures_.push_back(store_.builder().measure({std::string(event.kind.name), "count"}));
  }
}

SampleOutcome SampleCollector::on_event(RawSample& sample, size_t event, uint64_t count) {
  const std::optional<Walk> walked = walk_running(sample);
  const ThreadId thread = id_of(sample.task);
  const auto amount = static_cast<int64_t>(count);
  if (!walked) {
    ProfileBuilder& builder = store_.builder();
    builder.add(thread, builder.with_marker(kEmptyStack, Marker::OwnWork), event_measures_[event],
                {amount, 1}, sample.time);
    return {};
  }
  store_.add_event(thread, frames_, walked->end, event_measures_[event], amount, sample.time,
                   state_of(sample));
  return outcome_of(*walked);
}

void SampleCollector::add_event_gaps(const EventGaps& gaps, Profile& profile) const {
  for (size_t event = 0; event < event_measures_.size(); ++event) {
    if (gaps.unsampled[event] == 0) continue;
    auto gap = std::find_if(profile.gaps.begin(), profile.gaps.end(),
                            [](const Gap& each) { return each.marker == Marker::Unsampled; });
    if (gap == profile.gaps.end())
      gap = profile.gaps.insert(gap, {std::string(name_of(Marker::Unsampled))});
    gap->values.add(event_measures_[event], {static_cast<int64_t>(gaps.unsampled[event])});
  }
  std::vector<std::string>& notes = profile.recording.notes;
  notes.insert(notes.end(), gaps.notes.begin(), gaps.notes.end());
}

std::pair<WaitId, SampleOutcome> SampleCollector::on_sleep(RawSample& sample,
                                                           std::string_view call) {
  const std::optional<Walk> walked = walk(sample);
  if (!walked) return {store_.add_sleep(id_of(sample.task), {}, WalkEnd::Complete, call), {}};
  SampleOutcome outcome = outcome_of(*walked);
  if (sample.may_wait_for_lock) outcome.lock_function = lock_functions_.find(frames_);
  return {store_.add_sleep(id_of(sample.task), frames_, walked->end, call), outcome};
}

void SampleCollector::on_elapsed(TaskId task, nanoseconds elapsed, nanoseconds running) {
  KnownThread* thread = find_thread(task);
  if (thread == nullptr) return;
  if (thread->elapsed_until) *thread->elapsed_until += elapsed;
  store_.add_elapsed(elapsed);
  store_.add_progress(id_of(task), running);
}

void SampleCollector::on_own_work(TaskId task, TimeSpan span) {
  store_.add_own_work(id_of(task), span.length(), span.end);
}

void SampleCollector::on_waited(WaitId wait, const WaitPart& part) {
  if (part.lock_holder) wait = store_.with_lock_holder(wait, thread_id(*part.lock_holder));
  store_.add_waiting(wait, part.span.length(), part.span.end);
}

void SampleCollector::on_delay(TaskId task, Delay delay, std::optional<WaitId> place,
                               TimeSpan span) {
  if (find_thread(task) == nullptr) return;
  store_.add_delay(id_of(task), delay, place, span.length(), span.end);
}

void SampleCollector::on_delay_in_run(TaskId task, Delay delay, TimeSpan span) {
  if (find_thread(task) == nullptr) return;
  store_.add_delay_in_run(id_of(task), delay, span.length(), span.end);
}

void SampleCollector::on_task_born(TaskId task, Instant time) {
  if (KnownThread* thread = find_thread(task)) thread->elapsed_until = time;
}

void SampleCollector::on_paused() {
  for (auto& [pid, process] : processes_) {
    for (auto& [tid, thread] : process.threads) thread.elapsed_until.reset();
  }
}

// Looks miss the start and the end of a thread's life, and the whole of a short one.
void SampleCollector::on_task_died(TaskId task, Instant time) {
  const KnownThread* thread = find_thread(task);
  if (thread != nullptr && thread->elapsed_until) store_.add_elapsed(time - *thread->elapsed_until);
}

}  // namespace sprof
