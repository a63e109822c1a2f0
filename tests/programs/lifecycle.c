// Threads and processes that come and go in awkward ways. Further arguments are a command to exec.
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "modes.h"

static char** command;

OPAQUE static void* survivor(void* unused) {
  spin(0.4);
  KEEP_FRAME();
  return unused;
}

static void leader_exits(void) {
  start_thread(survivor, NULL);
  pthread_exit(NULL);
}

static void leader_exits_and_waits(void) {
  start_thread(spin_forever, NULL);
  say_ready();
  pthread_exit(NULL);
}

OPAQUE static void* before_exec(void* unused) {
  spin(0.2);
  execv(command[0], command);
  CHECK(!"exec failed");
  return unused;
}

static void execs(void) {
  before_exec(NULL);
}

static void execs_from_thread(void) {
  start_thread(before_exec, NULL);
  for (;;) pause();
}

OPAQUE static void in_child(void) {
  spin(0.2);
  _exit(0);
}

static void spawns(void) {
  pid_t child = fork();
  if (child == 0) in_child();
  expect_success(child);
  CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
  expect_success(child);
  CHECK(system("exit 0") == 0);
  spin(0.1);
}

static void forks_when_large(void) {
  const size_t size = (size_t)2 << 30;
  // Pages that have been read are enough to give fork tables to copy.
  char* memory = mmap(NULL, size - (1 << 20), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(memory != MAP_FAILED);
  madvise(memory, size - (1 << 20), MADV_NOHUGEPAGE);
  memory[0] = 1;
  for (size_t offset = 4096; offset < size - (1 << 20); offset += 4096) {
    CHECK(((volatile char*)memory)[offset] == 0);
  }
  for (int round = 0; round < 10; ++round) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    expect_success(child);
  }
}

static void* brief(void* unused) {
  spin(0.0001);
  return unused;
}

OPAQUE static void* short_lived(void* unused) {
  spin(0.02);
  KEEP_FRAME();
  return unused;
}

static void run_in_turn(void* (*body)(void*), int threads, int threads_per_fork) {
  for (int round = 0; round < threads; ++round) {
    pthread_join(start_thread(body, NULL), NULL);
    if (round % threads_per_fork != 0) continue;
    const pid_t child = fork();
    if (child == 0) body(NULL), _exit(0);
    expect_success(child);
  }
}

static double family_seconds(void) {
  struct rusage children;
  CHECK(getrusage(RUSAGE_CHILDREN, &children) == 0);
  return seconds_on(CLOCK_PROCESS_CPUTIME_ID) +
         (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
         (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6;
}

// Prints the CPU time used so far, children included, after each of its three parts.
static void churns(void) {
  run_in_turn(brief, 1000, 5);
  printf("%f\n", family_seconds());
  run_in_turn(short_lived, 5, 1);
  printf("%f\n", family_seconds());
  survivor(NULL);
  printf("%f\n", family_seconds());
}

static void* park(void* unused) {
  for (;;) pause();
  return unused;
}

static void parks(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  pthread_t thread;
  for (int count = atoi(command[0]); count > 0; --count) {
    CHECK(pthread_create(&thread, &small, park, NULL) == 0);
  }
  say_ready();
  spin_forever(NULL);
}

static void* exec_once_traced(void* unused) {
  for (char status[4096] = "TracerPid:\t0"; strstr(status, "TracerPid:\t0");) {
    FILE* file = fopen("/proc/self/status", "r");
    status[fread(status, 1, sizeof status - 1, file)] = 0;
    fclose(file);
  }
  execv(command[0], command);
  return unused;
}

static void execs_while_being_seized(void) {
  for (int count = 0; count < 200; ++count) start_thread(park, NULL);
  start_thread(exec_once_traced, NULL);
  say_ready();
  park(NULL);
}

static void execs_beside_a_deep_leader(void) {
  start_thread(exec_once_traced, NULL);
  say_ready();
  volatile char* frame = __builtin_alloca(100000);
  for (;; frame[0] = 0) spin(1);
}

int main(int argc, char** argv) {
  command = argv + 2;
  MODE(leader_exits);
  MODE(leader_exits_and_waits);
  MODE(execs);
  MODE(execs_from_thread);
  MODE(execs_while_being_seized);
  MODE(execs_beside_a_deep_leader);
  MODE(spawns);
  MODE(forks_when_large);
  MODE(churns);
  MODE(parks);
  return 2;
}
