#include "tracer/clocks/stop_sampler.hpp"

#include <cstring>

#include "arch/x86/syscalls.hpp"

namespace sprof {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds kLongestPoll = 100us;
constexpr uint64_t kLargestCopy = 1 << 20;
constexpr size_t kLargestRehearsal = 16 << 10;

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

void StopSampler::resume() {
  is_paused_ = false;
  for (const auto& [tid, sampled] : threads_) forget_time_so_far(tid);
}

void StopSampler::pause() {
  is_paused_ = true;
}

void StopSampler::forget_time_so_far(pid_t tid) {
  WatchedThread* seen = context_.activity.find(tid);
  if (const auto times = seen != nullptr ? seen->read_times() : std::nullopt) {
    threads_[tid].accounted = times->running;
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

void StopSampler::on_look(WatchedThread& seen) {
  if (is_paused_ || !seen.is_running || !context_.activity.is_sampling_tick()) return;
  const Thread* thread = context_.tracer.find_thread(seen.tid);
  if (thread == nullptr || thread->state != RunState::Running || thread->interrupt_pending ||
      !thread->process->is_measured() || !wants_interrupt_(*thread)) {
    return;
  }
  Sampled& sampled = threads_[seen.tid];
  if (seen.times.slices == sampled.at_last_stop.slices) return;  // Still waiting for a CPU.
  sampled.slices_at_interrupt = seen.times.slices;
  due_.push_back(seen.tid);
}

void StopSampler::after_tick() {
  if (due_.empty()) return;
  for (const pid_t tid : due_) {
    if (Thread* thread = context_.tracer.find_thread(tid)) {
      sample_in_this_stop(*thread);
      context_.tracer.interrupt(*thread);
    }
  }
  rehearse_copy(due_.front());
  context_.tracer.await_interrupts(std::exchange(due_, {}), kLongestPoll);
}

// Our sleep has left the caches cold, which doubles the time that a copy takes. This warms them
// while the thread is still on its way to the stop.
void StopSampler::rehearse_copy(pid_t tid) {
  const Thread* thread = context_.tracer.find_thread(tid);
  if (thread == nullptr) return;
  const Sampled& sampled = threads_[tid];
  stack_.resize(std::min(sampled.last_copy_size, kLargestRehearsal));
  if (!stack_.empty()) thread->memory().read(sampled.stack_top - stack_.size(), stack_);
}

void StopSampler::on_interrupted(Thread& thread) {
  const auto found = threads_.find(thread.tid);
  if (found == threads_.end() || !std::exchange(found->second.is_due, false) || is_paused_) return;
  Sampled& sampled = found->second;
  const auto registers = thread.registers();
  // A thread that is off its CPU has exact times.
  const auto times = context_.activity.find(thread.tid)->read_times();
  if (!registers || !times) return;
  sampled.at_last_stop = *times;

  // A sleeper that was only just waking used its time elsewhere: leave that to its next sample.
  const auto slices = std::exchange(sampled.slices_at_interrupt, std::nullopt);
  if (slices && *slices != times->slices &&
      is_waiting_call(syscall_name(registers->abi(), registers->call_number()))) {
    return;
  }
  const nanoseconds used = times->running - std::exchange(sampled.accounted, times->running);
  take_sample(thread, sampled, *registers, sampled.fixed_weight.value_or(used));
}

// Where the last walk showed how far the stack goes, copy that much and unwind after resuming.
void StopSampler::take_sample(Thread& thread, Sampled& sampled, const Registers& registers,
                              nanoseconds cpu) {
  RawSample sample{.task = {thread.process->pid, thread.tid},
                   .snapshot = {.registers = registers.dwarf()},
                   .cpu = cpu,
                   .is_live = true};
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
    context_.tracer.resume_early(thread);
  } else {
    read_stack_on_demand(sample.snapshot, thread.memory(), stack_);
  }
  const SampleOutcome outcome = context_.sink.on_sample(sample);
  if (is_copied && outcome.lacked_stack) sampled.leaves_its_stack = true;
  if (!is_copied && outcome.is_whole) sampled.stack_top = outcome.stack_top + kPageSize / 16;
  if (after_sample) after_sample(thread, outcome, sp);
}

}  // namespace sprof
