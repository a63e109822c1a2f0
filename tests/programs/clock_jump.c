// Seen from BURN, a slow signal handler is what a pause by the host is: a jump of the CPU clock.
#include <signal.h>
#include <sys/time.h>

#include "spin.h"

static volatile sig_atomic_t is_handled;

static void take_time(int signal) {
  spin(0.05);
  is_handled = signal;
}

int main(void) {
  signal(SIGVTALRM, take_time);
  const struct itimerval soon = {.it_value.tv_usec = 10000};
  CHECK(setitimer(ITIMER_VIRTUAL, &soon, NULL) == 0);
  while (!is_handled) spin(0.05);
  return 0;
}
