#include "probes/runtime/stub_memory.hpp"

#include <algorithm>

namespace sprof {

StubMemory::StubMemory(const StubMemory& parent, Thread& forked_child)
    : tracer_(parent.tracer_),
      space_(forked_child.process->space),
      mapped_(parent.mapped_),
      control_(parent.control_),
      watchdog_(parent.watchdog_),
      must_stay_mapped_(parent.must_stay_mapped_) {
  if (has_control()) {
    write_control(offsetof(StubControl, process), static_cast<uint32_t>(forked_child.tid));
  }
}

std::optional<RuntimeRange> StubMemory::mapping_at(RuntimeAddress start) const {
  const auto found = std::ranges::find(mapped_, start, &RuntimeRange::start);
  return found != mapped_.end() ? std::optional(*found) : std::nullopt;
}

Result<> StubMemory::set_up_control(RuntimeAddress at, std::shared_ptr<SharedRegion> shared,
                                    StubControl& initial) {
  control_ = at;
  auto watchdog = std::make_shared<Watchdog>(std::move(shared));
  initial.watchdog = watchdog->remote().value;
  if (!target().write(control_, bytes_of(initial))) return Failure("its memory cannot be written");
  watchdog_ = std::move(watchdog);
  return {};
}

void StubMemory::expire_watchdog() {
  if (watchdog_) watchdog_->expire();
}

// Freezing handles the other threads' traps, and one of those may do the job first.
void StubMemory::grow(Thread& thread, const std::function<bool()>& is_needed,
                      const std::function<bool(TargetMapper&)>& map) {
  if (!can_grow_ || tracer_.is_detaching() || !is_needed()) return;
  const Freeze freeze(tracer_, *thread.process);
  if (!can_grow_ || !is_needed()) return;
  TargetMapper mapper(tracer_, thread, mapped_);
  can_grow_ = map(mapper);
}

void StubMemory::unmap_all(Thread& caller) {
  if (must_stay_mapped_ || mapped_.empty()) return;
  TargetMapper mapper(tracer_, caller, mapped_);
  for (const RuntimeRange range : std::vector(mapped_)) mapper.unmap(range);
}

}  // namespace sprof
