// A threaded server that checks its own work, its signals and its children, and exits 99 on any
// fault. It answers each byte on standard input once every thread has moved on.
// server [sandboxed|closing|forking] adds a hardship for whoever traces it.
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "hazards/hazards.h"

enum { SPINNERS = 8, PARTS = SPINNERS + 3, MESSAGE = 200000 };
static atomic_uint progress[PARTS];
static atomic_int queued_signals_received;
static int ends[2];
static int is_sandboxed;

static void on_signal(int signal) {
  if (signal != SIGUSR1) ++queued_signals_received;
}

// Says where, for whoever has to find out why.
static void on_fault(int signal, siginfo_t* info, void* context) {
  const greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  dprintf(STDERR_FILENO, "signal %d, code %d, at %p in thread %d; registers", signal, info->si_code,
          info->si_addr, gettid() - getpid());
  for (int index = 0; index < NGREG; ++index)
    dprintf(STDERR_FILENO, " %lx", (long)registers[index]);
  dprintf(STDERR_FILENO, "; on_signal %p, usleep %p\n", (void*)on_signal, (void*)usleep);
  _exit(98);
}

OPAQUE static unsigned digest(unsigned seed) {
  double sum = 0;
  for (int turn = 0; turn < 20000; ++turn) sum += (seed = seed * 1664525U + 1013904223U) % 7;
  return seed + (unsigned)sum;
}

// Large enough for about one turn in five to be sampled by a heap profile.
static void reallocate(void) {
  unsigned* block = calloc(10000, sizeof *block);
  CHECK(block != NULL && block[9999] == 0);
  block[9999] = 7;
  unsigned* volatile larger = realloc(block, 20000 * sizeof *block);
  CHECK(larger != NULL && larger[9999] == 7);
  free(larger);
}

// Rests now and then, or two cores would have no time for anything else.
static void* compute(void* counter) {
  for (const unsigned expected = digest(1);; usleep(2000), ++*(atomic_uint*)counter) {
    CHECK(digest(1) == expected);
    reallocate();
  }
  return NULL;
}

static void* produce(void* unused) {
  static unsigned char message[MESSAGE];
  for (int index = 0; index < MESSAGE; ++index) message[index] = (unsigned char)(index % 251);
  for (;; ++progress[SPINNERS]) {
    for (ssize_t done = 0, count; done < MESSAGE; done += count) {
      CHECK((count = write(ends[1], message + done, (size_t)(MESSAGE - done))) > 0);
    }
  }
  return unused;
}

static void* consume(void* unused) {
  static unsigned char chunk[30000];
  const int epoll = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, ends[0], &event) == 0);
  for (int position = 0;; usleep(1000), ++progress[SPINNERS + 1]) {
    CHECK(epoll_wait(epoll, &event, 1, 1000) >= 0 || errno == EINTR);
    const ssize_t count = read(ends[0], chunk, sizeof chunk);
    CHECK(count > 0);
    for (ssize_t index = 0; index < count; ++index) {
      CHECK(chunk[index] == position++ % MESSAGE % 251);
    }
    position %= MESSAGE;
  }
  return unused;
}

static void* do_nothing(void* unused) {
  return unused;
}

static void* breed(void* unused) {
  for (;; usleep(1000)) {
    pthread_join(start_thread(do_nothing, NULL), NULL);
    if (++progress[SPINNERS + 2] % 4 != 0) continue;
    // Newer glibc blocks signals in fork. A SIGCHLD just then wakes another thread, even untraced.
    const pid_t child = is_sandboxed ? (pid_t)syscall(SYS_fork) : fork();
    if (child == 0) _exit(digest(1) == digest(2));
    expect_success(child);
  }
  return unused;
}

// Is dumpable only for a part of the time, so that it changes while it is being recorded.
static void* close_and_open(void* unused) {
  for (int is_open = 0;; is_open = !is_open) {
    CHECK(prctl(PR_SET_DUMPABLE, is_open) == 0);
    usleep(is_open ? 30000 : 10000);
  }
  return unused;
}

// Behind the C library's back, and with shared memory.
static void* fork_eagerly(void* unused) {
  char* const words[] = {"true", NULL};
  for (;; usleep(3000)) {
    pid_t child = (pid_t)syscall(SYS_fork);
    if (child == 0) _exit(digest(1) == digest(2));
    expect_success(child);
    CHECK(posix_spawnp(&child, words[0], NULL, NULL, words, environ) == 0);
    expect_success(child);
  }
  return unused;
}

int main(int argc, char** argv) {
  const char* hardship = argc > 1 ? argv[1] : "";
  is_sandboxed = strcmp(hardship, "sandboxed") == 0;
  if (is_sandboxed) FORBID(SYS_restart_syscall, SYS_memfd_create, SYS_getitimer);
  if (strcmp(hardship, "closing") == 0) start_thread(close_and_open, NULL);
  if (strcmp(hardship, "closing") == 0 || strcmp(hardship, "forking") == 0) {
    start_thread(fork_eagerly, NULL);
  }
  const struct sigaction fault = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &fault, NULL);
  signal(SIGUSR1, on_signal);
  signal(SIGRTMIN, on_signal);
  CHECK(pipe(ends) == 0);
  for (int index = 0; index < SPINNERS; ++index) start_thread(compute, &progress[index]);
  start_thread(produce, NULL);
  start_thread(consume, NULL);
  start_thread(breed, NULL);
  say_ready();
  while (getchar() != EOF) {
    unsigned before[PARTS];
    for (int part = 0; part < PARTS; ++part) before[part] = progress[part];
    for (int part = 0; part < PARTS; ++part) {
      while (progress[part] == before[part]) usleep(500);
    }
    printf("%d\n", queued_signals_received);
    fflush(stdout);
  }
  return 0;
}
