// Every form of allocation in C, with any allocator. Build it with -fno-builtin.
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

#include "heap/account.h"
#include "modes.h"

enum { MIB = 1 << 20 };
static volatile size_t too_much = SIZE_MAX - (1 << 20);
static volatile size_t half = SIZE_MAX / 2 + 1;

OPAQUE static void with_malloc(void) {
  for (int turn = 0; turn < 20; ++turn) free(used(malloc(100)));
  free(used(malloc(3 * MIB)));
  used(malloc(77));
  free(NULL);
  DECLARE(2077 + 3 * MIB, 22, 77, 1);
}

OPAQUE static void with_calloc(void) {
  free(used(calloc(10, 30)));
  used(calloc(7, 1000));
  DECLARE(7300, 2, 7000, 1);
}

OPAQUE static void with_realloc(void) {
  void* block = used(realloc(NULL, 10));
  for (size_t size = 100; size <= 1000000; size *= 10) block = used(realloc(block, size));
  used(realloc(block, 5000));
  DECLARE(1111110 + 5000, 7, 5000, 1);
}

OPAQUE static void with_alignment(void) {
  for (size_t alignment = 8; alignment <= 4096; alignment *= 8) {
    void* block = NULL;
    CHECK(posix_memalign(&block, alignment, 300) == 0);
    free(block);
    free(used(aligned_alloc(alignment, 8192)));
    used(memalign(alignment, 50));
  }
  free(used(valloc(11)));
  DECLARE(4 * (300 + 8192 + 50) + 11, 13, 200, 4);
}

static void* free_all(void* blocks) {
  for (int index = 0; index < 10; ++index) free(((void**)blocks)[index]);
  return NULL;
}

OPAQUE static void for_another_thread(void** blocks) {
  for (int index = 0; index < 11; ++index) blocks[index] = malloc(1000);
  DECLARE(11000, 11, 1000, 1);
}

static void forms(void) {
  void* blocks[11];
  with_malloc();
  with_calloc();
  with_realloc();
  with_alignment();
  for_another_thread(blocks);
  pthread_join(start_thread(free_all, blocks), NULL);
}

OPAQUE static void with_failures(void) {
  void* kept = used(malloc(123));
  void* freed = used(malloc(1000));
  void* block = kept;
  CHECK(malloc(too_much) == NULL && calloc(too_much, 1000) == NULL);
  CHECK(posix_memalign(&block, 3, 100) == EINVAL);
  CHECK(realloc(kept, too_much) == NULL && realloc(freed, too_much) == NULL);
  CHECK(reallocarray(kept, half, 2) == NULL);  // The product wraps to zero.
  free(freed);
  DECLARE(1123, 2, 123, 1);
}

OPAQUE static void with_reallocarray(void) {
  used(reallocarray(used(reallocarray(NULL, 3, 5)), 100, 9));
  DECLARE(915, 2, 900, 1);
}

OPAQUE static void with_no_size(void) {
  free(used(malloc(0)));
  used(malloc(0));
  DECLARE(0, 2, 0, 1);
}

OPAQUE static char* map(size_t size, int protection) {
  char* start = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED);
  return start;
}

OPAQUE static void grow_mapping(char* start) {
  CHECK(mremap(start, MIB, 5 * MIB, MREMAP_MAYMOVE) != MAP_FAILED);
}

// map() maps 15 MiB of memory, and leaves 6. grow_mapping() makes 5, and leaves them.
static void mappings(void) {
  const int writable = PROT_READ | PROT_WRITE;
  CHECK(munmap(map(4 * MIB, writable), 4 * MIB) == 0);
  map(100 * MIB, PROT_NONE);
  char* start = map(10 * MIB, writable);
  CHECK(munmap(start + MIB, 3 * MIB) == 0);
  CHECK(mmap(start + 9 * MIB, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
        start + 9 * MIB);
  CHECK(mremap(start, MIB, too_much, 0) == MAP_FAILED);
  grow_mapping(map(MIB, writable));
}

static void everything(void) {
  forms();
  with_failures();
  with_reallocarray();
  with_no_size();
  mappings();
}

OPAQUE static void* throughout(size_t size) {
  return used(malloc(size));
}

OPAQUE static void* before_the_peak(size_t size) {
  return used(malloc(size));
}

OPAQUE static void* at_the_peak(size_t size) {
  return used(malloc(size));
}

OPAQUE static void* after_the_peak(size_t size) {
  return used(malloc(size));
}

static void peak(void) {
  throughout(1000);
  free(before_the_peak(50000));
  void* blocks[] = {at_the_peak(30000), at_the_peak(40000)};
  free(blocks[0]);
  after_the_peak(20000);
  free(blocks[1]);
}

int main(int argc, char** argv) {
  MODE(forms);
  MODE(everything);
  MODE(peak);
  return 2;
}
