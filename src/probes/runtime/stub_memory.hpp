#pragma once

#include <functional>

#include "arch/x86/stub_data.hpp"
#include "probes/runtime/watchdog.hpp"
#include "tracer/tracer.hpp"

namespace sprof {

// Everything that we have mapped into one address space, and the control block that tells the stubs
// where to find it.
class StubMemory {
 public:
  StubMemory(Tracer& tracer, std::shared_ptr<AddressSpace> space)
      : tracer_(tracer), space_(std::move(space)) {}
  StubMemory(const StubMemory& parent, Thread& forked_child);

  const TargetMemory& target() const { return space_->memory; }
  TargetMapper mapper(Thread& caller) { return {tracer_, caller, mapped_}; }
  std::optional<RuntimeRange> mapping_at(RuntimeAddress start) const;

  // The watchdog takes the first bytes of `shared`, and is entered in `initial`.
  Result<> set_up_control(RuntimeAddress at, std::shared_ptr<SharedRegion> shared,
                          StubControl& initial);
  bool has_control() const { return watchdog_ != nullptr; }
  RuntimeAddress control() const { return control_; }
  template <typename Field>
  void write_control(size_t offset, Field value) {
    target().write(control_ + offset, bytes_of(value));
  }

  // From then on no stub traps, here or in any related process.
  void expire_watchdog();
  bool has_expired_watchdog() const { return watchdog_ && watchdog_->has_expired(); }

  // Freezes the process to call `map`. After one failure it does not try again.
  void grow(Thread& thread, const std::function<bool()>& is_needed,
            const std::function<bool(TargetMapper&)>& map);

  void keep_mapped() { must_stay_mapped_ = true; }  // A signal handler may return into a stub.
  void unmap_all(Thread& caller);

 private:
  Tracer& tracer_;
  std::shared_ptr<AddressSpace> space_;
  std::vector<RuntimeRange> mapped_;
  RuntimeAddress control_;
  std::shared_ptr<Watchdog> watchdog_;
  bool can_grow_ = true;
  bool must_stay_mapped_ = false;
};

}  // namespace sprof
