// Allocates enough for sampling to be judged. Build it with -fno-builtin.
#include <malloc.h>

#include "heap/account.h"
#include "modes.h"

enum { MIB = 1 << 20, SHARE = 110 * MIB };

#define CHURN(name, size, allocate)                                         \
  OPAQUE static void name(void) {                                           \
    for (int turn = 0; turn < SHARE / (size); ++turn) free(used(allocate)); \
    DECLARE(SHARE / (size) * (long long)(size), SHARE / (size), 0, 0);      \
  }

CHURN(small, 48, malloc(48))
CHURN(medium, 5000, calloc(50, 100))
CHURN(forwarded, 3000, reallocarray(NULL, 3, 1000))
CHURN(near_the_interval, 400000, malloc(400000))

// Nothing is written to them, so few pages are touched.
OPAQUE static void kept(void) {
  enum { SIZE = 50000, COUNT = 2 * SHARE / SIZE };
  static void* blocks[COUNT];
  for (int index = 0; index < COUNT; ++index) blocks[index] = used(malloc(SIZE));
  for (int index = 0; index < COUNT; index += 2) free(blocks[index]);
  DECLARE(COUNT * SIZE, COUNT, COUNT / 2 * SIZE, COUNT / 2);
}

OPAQUE static void* in_thread(void* unused) {
  for (int turn = 0; turn < SHARE / 4 / 200; ++turn) free(used(malloc(200)));
  return unused;
}

static void mixture(void) {
  pthread_t threads[4];
  for (int index = 0; index < 4; ++index) threads[index] = start_thread(in_thread, NULL);
  small();
  medium();
  forwarded();
  near_the_interval();
  kept();
  for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
  declare("in_thread", SHARE / 4 / 200 * 4 * 200, SHARE / 4 / 200 * 4, 0, 0);
}

OPAQUE static void buffer(void) {
  free(used(malloc(MIB)));
  USE(0);
}

OPAQUE static void leak(void) {
  used(malloc(2000));
}

// A terabyte in large blocks, of which one at a time is in use, beside a small leak.
static void buffers(void) {
  enum { TURNS = 1000000, LEAKS = TURNS / 50 };
  // Or i386's glibc would make two system calls for each.
  CHECK(mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, 100 * MIB));
  for (int turn = 0; turn < TURNS; ++turn) {
    buffer();
    if (turn % 50 == 0) leak();
  }
  declare("buffer", (long long)TURNS * MIB, TURNS, 0, 0);
  declare("leak", LEAKS * 2000, LEAKS, LEAKS * 2000, LEAKS);
}

static void few_buffers(void) {
  for (int turn = 0; turn < 5000; ++turn) buffer();
}

int main(int argc, char** argv) {
  MODE(mixture);
  MODE(buffers);
  MODE(few_buffers);
  return 2;
}
