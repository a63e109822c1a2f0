// For each line read, spins for a fifth of a second in the function that it names, then answers.
#include <signal.h>
#include <unistd.h>

#include "spin.h"

static volatile int signals_received;

static void count_signal(int signal) {
  signals_received += signal != 0;
}

OPAQUE static void first(void) {
  BURN(0.2);
}
OPAQUE static void second(void) {
  BURN(0.2);
}

int main(void) {
  signal(SIGUSR1, count_signal);
  say_ready();
  for (char line[32]; fgets(line, sizeof line, stdin);) {
    if (line[0] == 'f') first();
    if (line[0] == 's') second();
    printf("%d %d\n", getpid(), signals_received);
    fflush(stdout);
  }
  return 0;
}
