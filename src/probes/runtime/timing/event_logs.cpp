#include "probes/runtime/timing/event_logs.hpp"

#include <algorithm>
#include <atomic>
#include <queue>

#include "arch/x86/cycle_counter.hpp"

namespace sprof {
namespace {

// A log grows whenever it fills, so that only busy threads hold much memory.
constexpr size_t kSmallestLog = 16 << 10;
constexpr size_t kLargestLog = 1 << 20;
constexpr size_t kGenerousPool = 64 << 20;

std::span<LogEvent> slots_of(const LogPool::Block& block) {
  return {block.at<LogEvent>(), block.size() / sizeof(LogEvent) - 1};
}

}  // namespace

// The target can write to the cursor, so it is not trusted.
std::span<LogEvent> EventLogs::ThreadLog::latest_events() const {
  const std::span<LogEvent> slots = slots_of(blocks.back());
  const uint64_t cursor = std::atomic_ref(link().cursor).load(std::memory_order_acquire);
  return slots.first(
      std::min((cursor - blocks.back().remote().value) / sizeof(LogEvent), slots.size()));
}

bool EventLogs::ThreadLog::is_full() const {
  return latest_events().size() == slots_of(blocks.back()).size();
}

void EventLogs::ThreadLog::append(const LogEvent& event) {
  // Read once: a thread that shares this log may move the cursor, and the last slot must survive.
  const size_t count = latest_events().size();
  const std::span<LogEvent> slots = slots_of(blocks.back());
  if (count == slots.size()) return;
  slots[count] = event;
  link().cursor = blocks.back().remote().value + (count + 1) * sizeof(LogEvent);
}

void EventLogs::ThreadLog::start_latest_block() {
  const LogPool::Block& block = blocks.back();
  block.at<LogEvent>()[slots_of(block).size()].tag = EVENT_END_OF_LOG;
  std::atomic_ref(link().cursor).store(block.remote().value);
}

EventLogs::EventLogs(const TargetMemory& memory, RuntimeAddress control, LogPool pool,
                     ProbeCosts costs, ShadowStacks::IsInside is_inside,
                     std::function<size_t()> function_count, CallObserver& observer)
    : memory_(memory),
      control_(control),
      pool_(std::move(pool)),
      costs_(costs),
      function_count_(std::move(function_count)),
      stacks_(costs, std::move(is_inside), observer, clock_) {}

EventLogs::ThreadLog* EventLogs::find(uint64_t thread_pointer) {
  for (ThreadLog& log : buckets_[StubControl::bucket_of(thread_pointer)]) {
    if (log.thread_pointer == thread_pointer) return &log;
  }
  return nullptr;
}

size_t EventLogs::next_size(const ThreadLog& log) const {
  const size_t size = log.blocks.back().size();
  return pool_.size() < kGenerousPool ? std::min(4 * size, kLargestLog) : size;
}

bool EventLogs::wants_memory(uint64_t thread_pointer) {
  const ThreadLog* log = find(thread_pointer);
  if (log == nullptr) {
    return !pool_.can_allocate(kSmallestLog) || !pool_.can_allocate(sizeof(ThreadEntry));
  }
  return pool_.size() < kGenerousPool && !pool_.can_allocate(next_size(*log));
}

EventLogs::ThreadLog* EventLogs::add(CallingThread thread, uint64_t thread_pointer) {
  LogPool::Block entry = pool_.take(sizeof(ThreadEntry));
  LogPool::Block block = pool_.take(kSmallestLog);
  if (!entry || !block) return nullptr;
  const size_t bucket = StubControl::bucket_of(thread_pointer);
  ThreadLog& log =
      buckets_[bucket].emplace_back(ThreadLog{thread_pointer, thread.tid, std::move(entry)});
  log.blocks.push_back(std::move(block));
  log.start_latest_block();
  log.link().thread_pointer = thread_pointer;
  log.stack = &stacks_.add_stack(thread);
  by_tid_.emplace(thread.tid, &log);
  return link_bucket(bucket) ? &log : nullptr;
}

// The loader sets the first thread's pointer while it has frames open, which must stay its own.
EventLogs::ThreadLog* EventLogs::rename_early_log(pid_t tid, uint64_t thread_pointer) {
  const size_t from = StubControl::bucket_of(0);
  const size_t to = StubControl::bucket_of(thread_pointer);
  const auto log = std::find_if(
      buckets_[from].begin(), buckets_[from].end(),
      [&](const ThreadLog& each) { return each.thread_pointer == 0 && each.tid == tid; });
  if (log == buckets_[from].end()) return nullptr;
  log->link().thread_pointer = log->thread_pointer = thread_pointer;
  buckets_[to].splice(buckets_[to].end(), buckets_[from], log);
  link_bucket(from);
  link_bucket(to);
  return &*log;
}

// Other threads may be walking the chain. At worst one misses its entry, and asks us.
bool EventLogs::link_bucket(size_t bucket) {
  uint64_t next = 0;
  for (const ThreadLog& log : buckets_[bucket]) {
    std::atomic_ref(log.link().next).store(next);
    next = log.entry.remote().value;
  }
  return memory_.write(control_ + offsetof(StubControl, threads) + bucket * sizeof next,
                       bytes_of(next));
}

RuntimeRange EventLogs::renew(CallingThread thread, uint64_t thread_pointer, uint64_t stopped_at) {
  ThreadLog* log = find(thread_pointer);
  if (log == nullptr) log = rename_early_log(thread.tid, thread_pointer);
  if (log == nullptr) log = add(thread, thread_pointer);
  // A stub that cannot find its log would ask again for ever.
  if (log == nullptr || memory_.has_lost_a_write()) return {};
  if (log->is_full()) {
    if (log->blocks.size() > 1) replay_all();  // We have fallen behind, so the thread must wait.
    if (LogPool::Block block = pool_.take(next_size(*log))) {
      log->blocks.push_back(std::move(block));
    } else {
      replay_all();
      log->replayed = 0;
    }
    log->start_latest_block();
  }
  log->append({stopped_at, 0, 0, LogEvent::tag_of(EventKind::Stall, 0)});
  const LogPool::Block& latest = log->blocks.back();
  return {latest.remote(), latest.remote() + latest.size()};
}

void EventLogs::note_breakpoint(pid_t tid, bool is_followed_by_event) {
  const auto found = by_tid_.find(tid);
  if (found == by_tid_.end()) return;
  const auto one_way = static_cast<uint64_t>(costs_.breakpoint);
  found->second->append({read_cycle_counter() - one_way, 0, is_followed_by_event ? 0 : 2 * one_way,
                         LogEvent::tag_of(EventKind::Breakpoint, 0)});
}

std::optional<EventLogs::Mark> EventLogs::mark(pid_t tid) const {
  const auto found = by_tid_.find(tid);
  if (found == by_tid_.end()) return std::nullopt;
  const ThreadLog& log = *found->second;
  return Mark{log.blocks.back().remote(), log.latest_events().size(), read_cycle_counter()};
}

void EventLogs::exclude_time_since(pid_t tid, const Mark& mark) {
  const auto found = by_tid_.find(tid);
  if (found == by_tid_.end()) return;
  ThreadLog& log = *found->second;
  if (log.blocks.back().remote() != mark.log) return;
  const std::span<LogEvent> events = log.latest_events();
  for (size_t index = mark.events; index < events.size(); ++index) {
    events[index].time = std::min(events[index].time, mark.time);
  }
  log.append(
      {mark.time, 0, read_cycle_counter() - mark.time, LogEvent::tag_of(EventKind::Breakpoint, 0)});
}

void EventLogs::start_thread(uint64_t thread_pointer) {
  if (ThreadLog* log = find(thread_pointer)) remove(*log, true);
}

void EventLogs::end_thread(pid_t tid, bool frames_exit) {
  for (auto found = by_tid_.find(tid); found != by_tid_.end(); found = by_tid_.find(tid)) {
    remove(*found->second, frames_exit);
  }
}

void EventLogs::remove(ThreadLog& log, bool frames_exit) {
  stacks_.remove_stack(*log.stack, replay_all(), frames_exit);
  auto owned = by_tid_.equal_range(log.tid).first;
  while (owned->second != &log) ++owned;
  by_tid_.erase(owned);
  const size_t bucket = StubControl::bucket_of(log.thread_pointer);
  std::list<ThreadLog>& chain = buckets_[bucket];
  const auto is_it = [&](const ThreadLog& each) { return &each == &log; };
  unremovable_.splice(unremovable_.end(), chain, std::find_if(chain.begin(), chain.end(), is_it));
  if (link_bucket(bucket)) unremovable_.pop_back();
}

std::span<const LogEvent> EventLogs::unread_events(ThreadLog& log) {
  if (log.blocks.size() > 1 && log.replayed >= slots_of(log.blocks.front()).size()) {
    log.blocks.pop_front();
    log.replayed = 0;
  }
  std::span<const LogEvent> events = slots_of(log.blocks.front());
  if (log.blocks.size() == 1) events = events.first(log.to_replay);
  return events.subspan(std::min(log.replayed, events.size()));
}

// Threads go on writing, so the logs are cut at one moment: else an exit could be replayed before
// an entry that is in another thread's log. What was written before is taken whatever its time,
// since counters can disagree and a stopped thread's log must be emptied.
uint64_t EventLogs::cut_logs() {
  for (const auto& [tid, log] : by_tid_) log->to_replay = log->latest_events().size();
  const uint64_t now = read_cycle_counter();
  for (const auto& [tid, log] : by_tid_) {
    const std::span<const LogEvent> events = log->latest_events();
    while (log->to_replay < events.size() && events[log->to_replay].time <= now) ++log->to_replay;
  }
  return now;
}

// Merges the logs by time, because a coroutine may enter a function on one thread and leave it on
// another.
uint64_t EventLogs::replay_all() {
  struct Cursor {
    std::span<const LogEvent> events;
    ThreadLog* log;
    bool operator<(const Cursor& other) const { return events[0].time > other.events[0].time; }
  };
  const uint64_t now = cut_logs();
  std::priority_queue<Cursor> cursors;
  for (const auto& [tid, log] : by_tid_) {
    if (const auto events = unread_events(*log); !events.empty()) cursors.push({events, log});
  }
  if (clock_.is_stale_at(now)) clock_.follow(ClockPair::read(CLOCK_MONOTONIC));
  const size_t function_count = function_count_();
  while (!cursors.empty()) {
    auto [events, log] = cursors.top();
    cursors.pop();
    const uint64_t turn_ends = cursors.empty() ? UINT64_MAX : cursors.top().events[0].time;
    const size_t count = stacks_.replay(*log->stack, events, turn_ends, function_count);
    log->replayed += count;
    events = events.subspan(count);
    if (events.empty() && log->blocks.size() > 1) events = unread_events(*log);
    if (!events.empty()) cursors.push({events, log});
  }
  return now;
}

ShadowStacks::Tally EventLogs::take(bool is_kept) {
  return stacks_.take(replay_all(), is_kept);
}

}  // namespace sprof
