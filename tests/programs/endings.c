// Spins, then ends in the way that its argument names.
#include <signal.h>

#include "modes.h"

static void returns(void) {
  exit(3);
}
static void aborts(void) {
  abort();
}
static void exits_at_once(void) {
  _exit(4);
}
static void faults(void) {
  *(volatile int*)sizeof(int) = 0;
}
static void is_killed(void) {
  raise(SIGKILL);
}

int main(int argc, char** argv) {
  spin(0.05);
  MODE(returns);
  MODE(aborts);
  MODE(exits_at_once);
  MODE(faults);
  MODE(is_killed);
  return 0;
}
