#include "probes/runtime/watchdog.hpp"

#include <pthread.h>

#include <utility>

namespace sprof {

static_assert(sizeof(pthread_mutex_t) <= Watchdog::kSize);

Watchdog::Watchdog(std::shared_ptr<SharedRegion> region) : region_(std::move(region)) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(region_->at<pthread_mutex_t>(0), &attributes);
  pthread_mutexattr_destroy(&attributes);
  pthread_mutex_lock(region_->at<pthread_mutex_t>(0));
}

void Watchdog::expire() {
  if (!std::exchange(has_expired_, true)) pthread_mutex_unlock(region_->at<pthread_mutex_t>(0));
}

}  // namespace sprof
