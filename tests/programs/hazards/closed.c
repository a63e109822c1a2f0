// Programs that close themselves to their own user, and so to sprof, and then go on working.
#include <sys/socket.h>

#include "hazards/hazards.h"

static void close_up(void) {
  call_leaf(100);
  CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
}

// The child checks that it is still closed, and that SIGPROF is as it was.
static void finish_child(pid_t child) {
  if (child != 0) return expect_success(child);
  call_leaf(50000);
  usleep(100000);
  call_leaf(100);
  struct sigaction action;
  CHECK(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
  _exit(prctl(PR_GET_DUMPABLE));
}

static void forks(void) {
  close_up();
  finish_child(fork());
  finish_child(fork());
}

static void forks_by_itself(void) {
  close_up();
  finish_child((pid_t)syscall(SYS_fork));
  finish_child((pid_t)syscall(SYS_fork));
}

static void forks_in_sandbox(void) {
  FORBID(SYS_madvise, SYS_munmap);
  forks();
}

static void forks_by_itself_in_sandbox(void) {
  close_up();
  FORBID(SYS_madvise, SYS_munmap);
  finish_child((pid_t)syscall(SYS_fork));
}

static void changes_user(void) {
  call_leaf(100);
  CHECK(setuid(65534) == 0);
  finish_child(fork());
}

static void stays_alone(void) {
  close_up();
  call_leaf(100);
}

static void computes(void) {
  close_up();
  spin(0.2);
}

// Prints the wait's length as a share of its timeout.
static void wait_on_socket(void) {
  int ends[2];
  const struct timeval timeout = {0, 400000};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
  const double start = seconds_on(CLOCK_MONOTONIC);
  char byte;
  CHECK(recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN);
  printf("%.3f\n", (seconds_on(CLOCK_MONOTONIC) - start) / 0.4);
}

static void waits_open(void) {
  start_pestering(50000);
  wait_on_socket();
}

static void waits_closed(void) {
  start_pestering(50000);
  close_up();
  wait_on_socket();
}

static void waits_sandboxed(void) {
  start_pestering(50000);
  FORBID(SYS_getsockopt);
  wait_on_socket();
}

int main(int argc, char** argv) {
  MODE(forks);
  MODE(forks_by_itself);
  MODE(forks_in_sandbox);
  MODE(forks_by_itself_in_sandbox);
  MODE(changes_user);
  MODE(stays_alone);
  MODE(computes);
  MODE(waits_open);
  MODE(waits_closed);
  MODE(waits_sandboxed);
  return 2;
}
