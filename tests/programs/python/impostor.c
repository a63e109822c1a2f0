// Starts like an interpreter of version VERSION, and has nothing else of one.
#include <stdint.h>
#include <time.h>

#ifndef VERSION
#define VERSION 0
#define FREE_THREADED 0
#define OFFSET 0
#endif

struct {
  char cookie[8];
  uint64_t version, free_threaded, offsets[200];
} runtime __attribute__((section(".PyRuntime"), used)) = {
    "xdebugpy", VERSION, FREE_THREADED, {[0 ... 199] = OFFSET}};

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 10) {
    for (volatile int step = 0; step < 200000; ++step) continue;
  }
}
