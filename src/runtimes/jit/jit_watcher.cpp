#include "runtimes/jit/jit_watcher.hpp"

#include <algorithm>

namespace sprof {
namespace {

// A map has no times, so this is how well they are known. docs/languages.md states it.
constexpr std::chrono::milliseconds kJitLookPeriod(10);
constexpr std::chrono::milliseconds kJitSearchPeriod(100);  // While there is no file at all.
constexpr std::chrono::milliseconds kLongestJitRest(1000);
constexpr int kRestPerJitLook = 50;             // For hundreds of processes.
constexpr size_t kJitBytesPerLook = 128 << 10;  // Stopped threads wait meanwhile.

}  // namespace

void JitWatcher::run_in(EventLoop& loop) {
  timer_.emplace(loop, [this] { poll(); });
}

std::shared_ptr<JitProcess> JitWatcher::add(pid_t pid, pid_t tid) {
  const auto origin = forked_.extract(pid);
  unfinished_.push_back(
      std::make_shared<JitProcess>(pid, tid, origin ? origin.mapped() : JitProcess::Origin()));
  if (timer_) timer_->call_by(now() + kJitLookPeriod);
  return running_[pid] = unfinished_.back();
}

void JitWatcher::on_fork(pid_t child, pid_t parent, Instant time) {
  if (const auto process = running_.find(parent); process != running_.end()) {
    forked_[child] = {process->second, time};
  } else if (const auto origin = forked_.find(parent); origin != forked_.end()) {
    forked_[child] = origin->second;
  }
}

void JitWatcher::on_program_end(pid_t pid) {
  forked_.erase(pid);
  const auto process = running_.extract(pid);
  if (!process) return;
  process.mapped()->end();
  size_t budget = kJitBytesPerLook;
  process.mapped()->read(budget);
}

void JitWatcher::poll() {
  const Instant start = now();
  for (const auto& process : unfinished_) process->look();
  const nanoseconds cost = now() - start;
  size_t budget = kJitBytesPerLook;
  for (const auto& process : unfinished_) process->read(budget);
  std::erase_if(unfinished_, [](const auto& process) { return process->is_finished(); });
  if (unfinished_.empty() || !timer_) return;
  const bool has_files = std::ranges::any_of(unfinished_, &JitProcess::has_open_file);
  // A look that was slow only because we lost the CPU must not put off the next.
  const nanoseconds rest = std::min<nanoseconds>(
      {cost * kRestPerJitLook, std::ssize(unfinished_) * std::chrono::milliseconds(1),
       kLongestJitRest});
  timer_->call_in(std::max<nanoseconds>(has_files ? kJitLookPeriod : kJitSearchPeriod, rest));
}

}  // namespace sprof
