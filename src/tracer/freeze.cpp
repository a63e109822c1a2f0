#include "tracer/freeze.hpp"

#include <algorithm>

#include "tracer/tracer.hpp"

namespace sprof {

Freeze::Freeze(Tracer& tracer, Process& process) : tracer_(tracer), space_(process.space) {
  constexpr std::chrono::seconds kLongestWait(5);
  const auto holds_all = [&] {
    bool all = true;
    for (Thread* thread : all_threads()) {
      if (thread->state == RunState::Stopped || thread->state == RunState::InVfork) continue;
      if (thread->interrupt_pending && thread->tid == thread->process->pid &&
          thread->has_exited()) {
        continue;
      }
      thread->interrupt();
      all = all && !thread->interrupt_pending;
    }
    return all;
  };
  const auto holds_all_and_no_more_appear = [&] {
    if (!holds_all()) return false;
    tracer_.seizer().seize_missed_threads(process);
    return holds_all();
  };
  ++space_->freezes;
  try {
    if (!holds_all_and_no_more_appear()) {
      tracer_.waiter().run_until(holds_all_and_no_more_appear, kLongestWait);
    }
  } catch (...) {
    --space_->freezes;
    throw;
  }
}

Freeze::~Freeze() {
  if (--space_->freezes > 0) return;
  for (Thread* thread : threads()) tracer_.resumer().finish_stop(*thread);
}

std::vector<Thread*> Freeze::all_threads() const {
  std::vector<Thread*> all;
  for (const Process* process : tracer_.processes()) {
    if (process->space != space_) continue;
    all.insert(all.end(), process->threads.begin(), process->threads.end());
  }
  return all;
}

std::vector<Thread*> Freeze::threads() const {
  std::vector<Thread*> stopped = all_threads();
  std::erase_if(stopped, [](const Thread* thread) { return thread->state != RunState::Stopped; });
  // Remote calls need a thread that is not in the middle of making another.
  std::stable_partition(stopped.begin(), stopped.end(),
                        [](const Thread* thread) { return thread->stop != StopKind::Spawn; });
  return stopped;
}

}  // namespace sprof
