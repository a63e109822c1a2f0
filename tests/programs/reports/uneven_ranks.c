// Rank N computes for N + 1 tenths of a second.
#include <stdlib.h>
#include <time.h>

int main(void) {
  const char* rank = getenv("PMI_RANK");
  const long tenths = 1 + (rank ? strtol(rank, NULL, 10) : 0);
  while (clock() < tenths * CLOCKS_PER_SEC / 10) {
    for (volatile int turn = 0; turn < 100000; ++turn) {
    }
  }
  return 0;
}
