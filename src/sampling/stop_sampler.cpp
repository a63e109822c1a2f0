#include "sampling/stop_sampler.hpp"

#include <fmt/core.h>

#include <cstring>

#include "arch/x86/syscalls.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds kLongestPoll = 100us;
constexpr uint64_t kLargestCopy = 1 << 20;
constexpr size_t kLargestPrefetch = 16 << 10;

// A thread that has run this long since its last sample went unwatched, as when sprof was starved.
constexpr nanoseconds kLongestCarry = 100ms;
constexpr int kLongestCarryInPeriods = 32;
// Nor has any thread been watched while one sample took this long, as to read a large file's
// tables.
constexpr nanoseconds kLongestUnwinding = 25ms;

// A thread that waits for a CPU in one of these gave it up there, and used its time elsewhere.
bool gives_up_cpu(const Registers& registers) {
  const std::string_view call = syscall_name(registers.abi(), registers.call_number());
  return is_waiting_call(call) || call == "sched_yield";
}

}  // namespace

void read_stack_on_demand(Snapshot& snapshot, const TargetMemory& memory,
                          std::vector<uint8_t>& buffer) {
  buffer.clear();
  snapshot.read_more = [&memory, &buffer, start = RuntimeAddress()](
                           RuntimeAddress address, std::span<uint8_t> bytes) mutable {
    if (address < start || address - start + bytes.size() > buffer.size()) {
      start = address;
      buffer.resize(std::max(4 * kPageSize - address.value % kPageSize, bytes.size()));
      buffer.resize(memory.read_some(start, buffer));
      if (buffer.size() < bytes.size()) return false;
    }
    std::memcpy(bytes.data(), buffer.data() + (address - start), bytes.size());
    return true;
  };
}

StopSampler::StopSampler(const ClockContext& context,
                         std::function<bool(const Thread&)> wants_interrupt)
    : context_(context), wants_interrupt_(std::move(wants_interrupt)) {}

void StopSampler::start_observing() {
  context_.tracer.add_observer(*this, ObserverRank::StopSamples);
  context_.activity.add_listener(*this, ObserverRank::StopSamples);
}

void StopSampler::resume() {
  is_paused_ = false;
  forget_time_of_all();
}

void StopSampler::forget_time_of_all() {
  for (const auto& [tid, sampled] : threads_) forget_time_so_far(tid);
}

void StopSampler::pause() {
  is_paused_ = true;
}

void StopSampler::forget_time_so_far(pid_t tid) {
  WatchedThread* seen = context_.activity.find(tid);
  if (const auto times = seen != nullptr ? seen->read_times() : std::nullopt) {
    threads_[tid].accounted = times->running;
    threads_[tid].own_work_accounted = seen->own_work;
  }
}

nanoseconds StopSampler::unsampled_time(const WatchedThread& thread) {
  const auto found = threads_.find(thread.tid);
  return is_paused_ || found == threads_.end() ? 0ns
                                               : thread.times.running - found->second.accounted;
}

void StopSampler::on_thread_start(Thread& thread) {
  const bool is_new = thread.state == RunState::Stopped;
  threads_[thread.tid] = {.accounted =
                              is_new ? 0ns : context_.activity.find(thread.tid)->times.running};
}

void StopSampler::on_exec(Thread& thread, pid_t former_tid) {
  threads_.erase(former_tid);
  // What the old program used since its last sample is not the new one's.
  threads_[thread.tid] = {};
  forget_time_so_far(thread.tid);
}

void StopSampler::sample_in_this_stop(const Thread& thread, std::optional<nanoseconds> weight) {
  Sampled& sampled = threads_[thread.tid];
  sampled.is_due = true;
  sampled.fixed_weight = weight;
}

void StopSampler::note_coarse_times(const WatchedThread& seen) {
  if (has_noted_coarse_times_ || !seen.files.has_coarse_times()) return;
  const auto obstacle = check_thread_visibility(seen.tid).times_obstacle;
  has_noted_coarse_times_ = obstacle.has_value();
  if (!obstacle) return;
  context_.notes.add(fmt::format(
      "CPU time is known only in steps of 10 ms, so there are at most about 100 samples for each "
      "second of it: {}",
      obstacle->reason()));
}

void StopSampler::on_poll(WatchedThread& seen) {
  if (is_paused_ || !seen.is_running || !context_.activity.is_sampling_tick()) return;
  const Thread* thread = context_.tracer.find_thread(seen.tid);
  if (thread == nullptr || thread->state != RunState::Running || thread->interrupt_pending ||
      !thread->process->is_measured() || !wants_interrupt_(*thread)) {
    return;
  }
  Sampled& sampled = threads_[seen.tid];
  const bool has_run = seen.files.has_coarse_times()
                           ? seen.times.running > sampled.accounted
                           : seen.times.slices != sampled.at_last_stop.slices;
  if (!has_run) return;  // It may still be waiting for a CPU.
  sampled.at_interrupt = seen.times;
  due_.push_back(seen.tid);
}

void StopSampler::after_tick() {
  const Instant last_tick = std::exchange(last_tick_, now());
  if (due_.empty()) return;
  for (const pid_t tid : due_) {
    Thread* thread = context_.tracer.find_thread(tid);
    if (thread == nullptr) continue;
    thread->interrupt();
    if (thread->interrupt_pending) {
      sample_in_this_stop(*thread);
      if (now() - last_tick > kLongestCarry) catch_up_with(tid);
    } else {
      threads_[tid].at_interrupt.reset();
      // It may not be stopped now, and no later sample has seen this time.
      forget_time_so_far(tid);
    }
  }
  // A poller counts as load: the kernel then wakes two threads on one CPU, and leaves ours idle.
  Waiter& waiter = context_.tracer.waiter();
  if (!context_.activity.leaves_a_cpu_free() || waiter.shares_its_cpu()) return due_.clear();
  prefetch_stack(due_.front());
  waiter.await_interrupts(std::exchange(due_, {}), kLongestPoll);
}

// We may have been held up between the poll and the interrupt, while the thread ran on.
void StopSampler::catch_up_with(pid_t tid) {
  auto& at_interrupt = threads_[tid].at_interrupt;
  const auto times = context_.activity.find(tid)->read_times();
  if (at_interrupt && times) at_interrupt->running = times->running;
}

// Our sleep has left the caches cold, which doubles the time that a copy takes. This warms them
// while the thread is still on its way to the stop.
void StopSampler::prefetch_stack(pid_t tid) {
  const Thread* thread = context_.tracer.find_thread(tid);
  if (thread == nullptr) return;
  const Sampled& sampled = threads_[tid];
  stack_.resize(std::min(sampled.last_copy_size, kLargestPrefetch));
  if (!stack_.empty()) thread->memory().read(sampled.stack_top - stack_.size(), stack_);
}

void StopSampler::on_interrupted(Thread& thread) {
  const auto found = threads_.find(thread.tid);
  if (found == threads_.end() || !std::exchange(found->second.is_due, false) || is_paused_) return;
  Sampled& sampled = found->second;
  const auto registers = thread.registers();
  // A thread that is off its CPU has exact times.
  WatchedThread& seen = *context_.activity.find(thread.tid);
  const auto times = seen.read_times();
  if (!registers || !times) return;
  sampled.at_last_stop = *times;
  note_coarse_times(seen);

  // A sleeper that was only just waking leaves its time to its next sample.
  const auto at_interrupt = std::exchange(sampled.at_interrupt, std::nullopt);
  if (at_interrupt && at_interrupt->slices != times->slices && gives_up_cpu(*registers)) return;
  const nanoseconds cpu = take_cpu_time(seen, sampled, at_interrupt);
  if (cpu > 0ns) take_sample(thread, sampled, *registers, cpu);
}

// The part of the thread's CPU time since its last sample that this one can stand for.
nanoseconds StopSampler::take_cpu_time(const WatchedThread& seen, Sampled& sampled,
                                       const std::optional<SchedulerTimes>& at_interrupt) {
  const nanoseconds until = sampled.at_last_stop.running;
  const nanoseconds since = std::exchange(sampled.accounted, until);
  const nanoseconds own_since = std::exchange(sampled.own_work_accounted, seen.own_work);
  if (sampled.fixed_weight) return *sampled.fixed_weight;
  const nanoseconds own_work = std::min(seen.own_work - own_since, until - since);
  if (own_work > 0ns) {
    context_.sink.on_own_work({seen.pid, seen.tid}, TimeSpan::ending_at(now(), own_work));
  }
  // Time after the interrupt was spent in the system call that the stop had to wait for.
  const bool went_unwatched =
      at_interrupt && at_interrupt->running - since - own_work >
                          std::max(kLongestCarry, kLongestCarryInPeriods * context_.period);
  return went_unwatched ? until - at_interrupt->running + context_.period
                        : until - since - own_work;
}

// Where the last walk showed how far the stack goes, copy that much and unwind after resuming.
void StopSampler::take_sample(Thread& thread, Sampled& sampled, const Registers& registers,
                              nanoseconds cpu) {
  RawSample sample{.task = {thread.process->pid, thread.tid},
                   .time = now(),
                   .snapshot = {.registers = registers.dwarf()},
                   .cpu = cpu,
                   .is_live = true,
                   .memory = &thread.memory()};
  if (syscall_name(registers.abi(), registers.call_number()) == "futex") {
    sample.futex = RuntimeAddress(registers.call_argument(0));
  }
  const RuntimeAddress sp = registers.sp();
  bool is_copied = !sampled.leaves_its_stack && !thread.is_to_be_released &&
                   sp < sampled.stack_top && sampled.stack_top - sp <= kLargestCopy;
  if (is_copied) {
    stack_.resize(sampled.stack_top - sp);
    is_copied = thread.memory().read(sp, stack_);
  }
  sampled.last_copy_size = is_copied ? stack_.size() : 0;
  if (is_copied) {
    sample.snapshot.stack = stack_;
    context_.sink.before_early_resume(sample);
    context_.tracer.resume_early(thread);
  } else {
    read_stack_on_demand(sample.snapshot, thread.memory(), stack_);
  }
  const SampleOutcome outcome = context_.sink.on_sample(sample);
  if (now() - sample.time > std::max(kLongestUnwinding, 2 * context_.period)) forget_time_of_all();
  if (is_copied && outcome.lacked_stack) sampled.leaves_its_stack = true;
  if (!is_copied && outcome.is_whole) sampled.stack_top = outcome.stack_top + kPageSize / 16;
  if (after_sample) after_sample(thread, outcome, sp);
}

}  // namespace sprof
