// Waits for 2 s, gets an ignored signal early on, and prints the wait's length as a share of that.
#include <signal.h>
#include <sys/epoll.h>

#include "modes.h"

int main(void) {
  const pid_t parent = getpid();
  if (fork() == 0) {
    usleep(100000);
    _exit(kill(parent, SIGWINCH));
  }
  struct epoll_event event;
  const double start = seconds_on(CLOCK_MONOTONIC);
  CHECK(epoll_wait(epoll_create1(0), &event, 1, 2000) == 0);
  printf("%.3f\n", (seconds_on(CLOCK_MONOTONIC) - start) / 2);
  return 0;
}
