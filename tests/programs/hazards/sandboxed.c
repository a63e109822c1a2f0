// Programs that restrict themselves, and die of any call or instruction that they have ruled out.
#include <linux/futex.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "hazards/hazards.h"

static const double kWait = 0.3;

// Prints each wait's length as a share of its timeout.
static void sleeps(void) {
  start_pestering(70000);
  FORBID(SYS_restart_syscall);
  for (int turn = 0; turn < 300; ++turn) {
    call_leaf(20000);
    CHECK(usleep(200) == 0);
  }
  for (int kind = 0; kind < 4; ++kind) {
    struct timespec wait = {0, (long)(kWait * 1e9)};
    int word = 0;
    const double start = seconds_on(CLOCK_MONOTONIC);
    if (kind == 0) CHECK(nanosleep(&wait, NULL) == 0);
    if (kind == 1) CHECK(nanosleep(&wait, &wait) == 0);
    if (kind == 2) CHECK(poll(NULL, 0, (int)(kWait * 1e3)) == 0);
    if (kind == 3) CHECK(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &wait) < 0 && errno == ETIMEDOUT);
    printf("%.3f\n", (seconds_on(CLOCK_MONOTONIC) - start) / kWait);
  }
}

enum { HALF = 1 << 20 };
static unsigned char message[2 * HALF];

static void drain_slowly(int socket) {
  static unsigned char chunk[1 << 16];
  size_t position = 0;
  for (ssize_t count; (count = read(socket, chunk, sizeof chunk)) > 0; usleep(500)) {
    for (ssize_t index = 0; index < count; ++index) {
      CHECK(chunk[index] == message[position++ % sizeof message]);
    }
  }
  _exit(position == 3 * sizeof message ? 0 : 1);
}

static void sends(void) {
  int ends[2];
  for (size_t index = 0; index < sizeof message; ++index) message[index] = index % 251;
  start_pestering(3000);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const pid_t reader = fork();
  close(ends[reader == 0]);
  if (reader == 0) drain_slowly(ends[0]);
  FORBID(SYS_sendto, SYS_recvfrom, SYS_getsockopt);
  struct iovec halves[] = {{message, HALF}, {message + HALF, HALF}};
  const struct msghdr header = {.msg_iov = halves, .msg_iovlen = 2};
  CHECK(write(ends[1], message, sizeof message) == sizeof message);
  CHECK(writev(ends[1], halves, 2) == sizeof message);
  CHECK(sendmsg(ends[1], &header, 0) == sizeof message);
  close(ends[1]);
  expect_success(reader);
}

static void serves(void) {
  FORBID(SYS_memfd_create, SYS_getitimer, SYS_restart_syscall);
  say_ready();
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&input, 1, 1) == 0) call_leaf(1000);
}

static volatile sig_atomic_t handled;

static void count_signal(int signal) {
  handled += signal != 0;
}

static void keeps_its_sigtrap_handler(void) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  signal(SIGTRAP, count_signal);
  FORBID(SYS_memfd_create);
  sigprocmask(SIG_BLOCK, &all, &before);
  call_leaf(100);
  const pid_t child = fork();
  if (child == 0) _exit(0);
  expect_success(child);
  sigprocmask(SIG_SETMASK, &before, NULL);
  CHECK(raise(SIGTRAP) == 0 && handled == 1);
}

// A sleep meets an ignored signal and then a handled one. Prints what its remainder is off by.
static void is_woken(void) {
  signal(SIGUSR1, count_signal);
  const pid_t parent = getpid();
  if (fork() == 0) {
    usleep(300000);
    kill(parent, SIGWINCH);
    usleep(100000);
    _exit(kill(parent, SIGUSR1));
  }
  FORBID(SYS_restart_syscall);
  const struct timespec wait = {5, 0};
  struct timespec rest;
  const double start = seconds_on(CLOCK_MONOTONIC);
  CHECK(nanosleep(&wait, &rest) < 0 && errno == EINTR);
  const double slept = seconds_on(CLOCK_MONOTONIC) - start;
  printf("%.3f\n", slept + (double)rest.tv_sec + (double)rest.tv_nsec / 1e9 - 5);
}

// Under a filter that allows restart_syscall. Prints the wait's length.
static void polls(void) {
  FORBID(SYS_getitimer);
  say_ready();
  const double start = seconds_on(CLOCK_MONOTONIC);
  CHECK(poll(NULL, 0, 1000) == 0);
  printf("%.3f\n", seconds_on(CLOCK_MONOTONIC) - start);
  call_leaf(100);
}

static void turns_strict(void) {
  call_leaf(100);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  call_leaf(100);
  syscall(SYS_exit, leaf_calls != 200);
}

static void gives_up_counter(void) {
  call_leaf(100);
  CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  call_leaf(100);
  CHECK(leaf_calls == 200);
}

int main(int argc, char** argv) {
  MODE(sleeps);
  MODE(sends);
  MODE(serves);
  MODE(keeps_its_sigtrap_handler);
  MODE(is_woken);
  MODE(polls);
  MODE(turns_strict);
  MODE(gives_up_counter);
  return 2;
}
