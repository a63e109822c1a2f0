// Serves as many requests as its argument says, then as many as each line of its input says.
#include "spin.h"

static volatile unsigned long long served;

OPAQUE static void serve(void) {
  served = served + 1;  // Serves.
}

int main(int argc, char** argv) {
  char line[32];
  say_ready();
  for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; --left) serve();
  while (fgets(line, sizeof line, stdin) != NULL) {
    for (int left = atoi(line); left > 0; --left) serve();
    say_ready();
  }
  return 0;
}
