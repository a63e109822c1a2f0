// Every form of new and delete, and allocations that throw.
#include <execinfo.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <new>

#include "heap/account.h"

static volatile size_t too_much = SIZE_MAX - (1 << 20);
constexpr std::align_val_t kLine{64};

extern "C" {

OPAQUE void with_new() {
  operator delete(used(operator new(40)));
  operator delete(used(operator new(40)), 40);
  operator delete[](used(operator new[](400)));
  operator delete[](used(operator new[](400)), 400);
  used(operator new(7));
  used(operator new[](70));
  DECLARE(957, 6, 77, 2);
}

OPAQUE void with_nothrow() {
  operator delete(used(operator new(40, std::nothrow)), std::nothrow);
  used(operator new[](400, std::nothrow));
  DECLARE(440, 2, 400, 1);
}

OPAQUE void with_alignment() {
  operator delete(used(operator new(128, kLine)), kLine);
  operator delete[](used(operator new[](1280, kLine)), 1280, kLine);
  used(operator new(64, kLine, std::nothrow));
  DECLARE(1472, 3, 64, 1);
}

// The call that threw is made again from the same place, with a size that succeeds.
OPAQUE void with_exceptions() {
  int caught = 0;
  for (int turn = 0; turn < 9; ++turn) {
    try {
      used(operator new[](turn % 3 == 2 ? 1000 : too_much));
    } catch (const std::bad_alloc&) {
      ++caught;
    }
  }
  CHECK(caught == 6);
  DECLARE(3000, 3, 3000, 3);
}

static void* expected_return_address;

// It runs inside the allocator, where it must find its callers as they are without sprof.
OPAQUE void in_handler() {
  void* frames[32];
  void** end = frames + backtrace(frames, 32);
  CHECK(std::find(frames, end, expected_return_address) != end);
  used(operator new(55));
  std::set_new_handler(nullptr);
  DECLARE(55, 1, 55, 1);
}

OPAQUE void with_handler() {
  expected_return_address = __builtin_return_address(0);
  std::set_new_handler(in_handler);
  try {
    used(operator new(too_much));
    CHECK(false);
  } catch (const std::bad_alloc&) {
    used(operator new(9));
  }
  DECLARE(9, 1, 9, 1);
}
}

int main(int argc, char**) {
  with_new();
  with_nothrow();
  with_alignment();
  if (argc > 1) return 0;
  with_exceptions();
  with_handler();
}
