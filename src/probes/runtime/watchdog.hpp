#pragma once

#include <memory>

#include "probes/runtime/target_mapper.hpp"

namespace sprof {

// A robust mutex that we hold in the target's view. The kernel takes our id out of it if we die,
// however that happens, and stubs look there before they trap.
class Lifeline {
 public:
  static constexpr size_t kSize = 64;

  explicit Lifeline(std::shared_ptr<SharedRegion> region);  // It takes the region's first bytes.
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline() { cut(); }

  // From then on no stub traps, in any process that shares it.
  void cut();
  bool is_cut() const { return is_cut_; }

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
  bool is_cut_ = false;
};

}  // namespace sprof
