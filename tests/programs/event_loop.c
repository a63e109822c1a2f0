// A single thread whose waits must run their course, though SIGWINCH comes from a child process;
// and must fail with EINTR when a signal is handled. Prints each wait's time over its timeout.
#include <signal.h>
#include <sys/epoll.h>

#include "modes.h"

static void on_signal(int signal) {
  (void)signal;
}

static int wait_while_child_sends(int epoll, int signal) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    usleep(200000);
    kill(parent, signal);
    _exit(0);  // And SIGCHLD is ignored too.
  }
  struct epoll_event event;
  const int result = epoll_wait(epoll, &event, 1, 800) < 0 ? errno : 0;
  expect_success(child);
  return result;
}

int main(int argc, char** argv) {
  (void)argv;
  if (argc > 1) start_thread(spin_forever, NULL);
  const int epoll = epoll_create1(0);
  signal(SIGUSR1, on_signal);
  CHECK(wait_while_child_sends(epoll, SIGUSR1) == EINTR);
  const double start = seconds_on(CLOCK_MONOTONIC);
  CHECK(wait_while_child_sends(epoll, SIGWINCH) == 0);
  printf("%.3f\n", (seconds_on(CLOCK_MONOTONIC) - start) / 0.8);
  return 0;
}
