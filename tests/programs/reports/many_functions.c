// Twelve functions with different amounts of work, half of them on a thread with an awkward name,
// and one that takes 100 page faults.
#include <pthread.h>
#include <sys/mman.h>

#include "spin.h"

// The call gives each a frame of its own, which a chain of frame pointers needs.
#define WORK(number)                                                                               \
  OPAQUE static void work##number(void) {                                                          \
    touch(0);                                                                                      \
    for (int turn = 0; turn < (8 + (number)) * 1000000; ++turn) __asm__ volatile("" : "+r"(turn)); \
    touch(0);                                                                                      \
    KEEP_FRAME();                                                                                  \
  }

OPAQUE static void touch(size_t pages) {
  if (pages == 0) return;
  volatile char* memory =
      mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(memory != MAP_FAILED);
  for (size_t page = 0; page < pages; ++page) memory[page * 4096] = 1;
}

WORK(1)
WORK(2)
WORK(3)
WORK(4)
WORK(5)
WORK(6)
WORK(7)
WORK(8)
WORK(9)
WORK(10)
WORK(11)
WORK(12)

OPAQUE static void first_half(void) {
  work1(), work2(), work3(), work4(), work5(), work6();
  KEEP_FRAME();
}

OPAQUE static void* second_half(void* unused) {
  pthread_setname_np(pthread_self(), "pool 12: io");
  work7(), work8(), work9(), work10(), work11(), work12();
  return unused;
}

int main(void) {
  touch(100);
  first_half();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, second_half, NULL) == 0);
  CHECK(pthread_join(thread, NULL) == 0);
  return 0;
}
