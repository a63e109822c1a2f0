#pragma once

#include <memory>

#include "probes/runtime/target_mapper.hpp"

namespace sprof {

// A robust mutex that we hold in the target's view. The kernel takes our id out of it if we die,
// however that happens, and stubs look there before they trap.
class Watchdog {
 public:
  static constexpr size_t kSize = 64;

  explicit Watchdog(std::shared_ptr<SharedRegion> region);  // It takes the region's first bytes.
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() { expire(); }

  // From then on no stub traps, in any process that shares it.
  void expire();
  bool has_expired() const { return has_expired_; }

  // Of the futex word, which is the mutex's first in glibc and its second in musl.
#ifdef __GLIBC__
  RuntimeAddress remote() const {
    return region_->remote();
  }
#else
  RuntimeAddress remote() const {
    return region_->remote(sizeof(int));
  }
#endif

 private:
  std::shared_ptr<SharedRegion> region_;
  bool has_expired_ = false;
};

}  // namespace sprof
