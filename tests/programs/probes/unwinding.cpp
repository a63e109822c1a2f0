// Exceptions, cancellation and backtrace() through probed frames.
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <stdexcept>
#include <vector>

#include "probes/expect.h"

namespace shop {

constexpr int kRounds = 30;
int destroyed;

struct Guard {
  ~Guard() { ++destroyed; }
};

OPAQUE void thrower(int round) {
  const Guard guard;
  if (round % 3 != 0) throw std::runtime_error("closed");
}

OPAQUE void rethrower(int round) {
  try {
    thrower(round);
  } catch (const std::runtime_error&) {
    if (round % 3 == 2) throw;
  }
}

OPAQUE int library_throws(const std::vector<int>& empty) {
  return empty.at(1);
}

OPAQUE void sleeps_for_ever() {
  const Guard guard;
  for (;;) pause();
}

OPAQUE void* cancelled(void*) {
  const Guard guard;
  sleeps_for_ever();
  return nullptr;
}

OPAQUE void looks_back(void* grandparent) {
  void* frames[16];
  CHECK(backtrace(frames, 16) >= 4);
  CHECK(frames[1] == __builtin_return_address(0) && frames[2] == grandparent);
}

OPAQUE void traced_back() {
  looks_back(__builtin_return_address(0));
  KEEP_FRAME();
}

}  // namespace shop

int main() {
  using namespace shop;
  int caught = 0;
  for (int round = 0; round < kRounds; ++round) {
    try {
      rethrower(round);
      USE(library_throws({}));
    } catch (const std::exception&) {
      ++caught;
    }
    traced_back();
  }
  CHECK(caught == kRounds && destroyed == kRounds);

  pthread_t thread;
  void* result = nullptr;
  CHECK(pthread_create(&thread, nullptr, cancelled, nullptr) == 0);
  CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
  CHECK(result == PTHREAD_CANCELED && destroyed == kRounds + 2);

  EXPECT_CALLS(shop::thrower, kRounds);
  EXPECT_CALLS(shop::rethrower, kRounds);
  EXPECT_CALLS(shop::sleeps_for_ever, 1);
  EXPECT_CALLS(shop::looks_back, kRounds);
  return 0;
}
