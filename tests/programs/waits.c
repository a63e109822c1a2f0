// waits MILLISECONDS signals|quiet: once a line has been read, makes every kind of timed wait
// beside a spinning thread. Prints how each ended, and its time as a share of its timeout.
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "modes.h"

static int milliseconds = 400;

static struct timespec timeout(void) {
  return (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L};
}

static int in_poll(void) {
  return poll(NULL, 0, milliseconds) == 0;
}

static int in_epoll_wait(void) {
  struct epoll_event event;
  return epoll_wait(epoll_create1(0), &event, 1, milliseconds) == 0;
}

// Compilers take every argument register to survive a system call.
static int in_raw_epoll_wait(void) {
  struct epoll_event event;
  long result = SYS_epoll_wait;
  const long epoll = epoll_create1(0);
#ifdef __x86_64__
  register long time __asm__("r10") = milliseconds;
  __asm__ volatile("syscall"
                   : "+a"(result), "+r"(time)
                   : "D"(epoll), "S"(&event), "d"(1L)
                   : "rcx", "r11", "memory");
#else
  long time = milliseconds;
  __asm__ volatile("int $0x80"
                   : "+a"(result), "+S"(time)
                   : "b"(epoll), "c"(&event), "d"(1L)
                   : "memory");
#endif
  return result == 0 && time == milliseconds;
}

static int in_sigtimedwait(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  const struct timespec time = timeout();
  return sigtimedwait(&set, NULL, &time) < 0 && errno == EAGAIN;
}

static int in_semtimedop(void) {
  const int semaphore = semget(IPC_PRIVATE, 1, 0600);
  struct sembuf take = {0, -1, 0};
  const struct timespec time = timeout();
  const int timed_out = semtimedop(semaphore, &take, 1, &time) < 0 && errno == EAGAIN;
  semctl(semaphore, 0, IPC_RMID);
  return timed_out;
}

static int in_recv(void) {
  int ends[2];
  const struct timeval time = {milliseconds / 1000, milliseconds % 1000 * 1000L};
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &time, sizeof time) == 0);
  char byte;
  return recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN;
}

static const struct Kind {
  const char* name;
  int (*times_out)(void);
} kinds[] = {{"poll", in_poll},
             {"epoll_wait", in_epoll_wait},
             {"raw_epoll_wait", in_raw_epoll_wait},
             {"sigtimedwait", in_sigtimedwait},
             {"semtimedop", in_semtimedop},
             {"recv", in_recv}};
enum { KIND_COUNT = sizeof kinds / sizeof kinds[0] };

static void* wait_once(void* argument) {
  const struct Kind* kind = argument;
  const double start = seconds_on(CLOCK_MONOTONIC);
  const int timed_out = kind->times_out();
  printf("%s %s %.3f\n", kind->name, timed_out ? "timeout" : strerrorname_np(errno),
         (seconds_on(CLOCK_MONOTONIC) - start) * 1000 / milliseconds);
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  milliseconds = atoi(argv[1]);
  const int with_signals = strcmp(argv[2], "signals") == 0;
  start_thread(spin_forever, NULL);
  say_ready();
  getchar();
  pthread_t waiters[KIND_COUNT];
  for (int index = 0; index < KIND_COUNT; ++index) {
    waiters[index] = start_thread(wait_once, (void*)&kinds[index]);
  }
  for (int round = 0; with_signals && round < 7; ++round) {
    usleep(40000);
    for (int index = 0; index < KIND_COUNT; ++index) {
      pthread_kill(waiters[index], round % 2 ? SIGWINCH : SIGCHLD);
    }
  }
  puts("waiting");
  fflush(stdout);
  for (int index = 0; index < KIND_COUNT; ++index) pthread_join(waiters[index], NULL);
  return 0;
}
