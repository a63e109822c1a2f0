// A program with several behaviours, of which its first argument picks one.
#pragma once

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define MODE(name) \
  if (argc > 1 && strcmp(argv[1], #name) == 0) return name(), 0

static inline pthread_t start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static inline void expect_success(pid_t child) {
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

__attribute__((unused)) static void* spin_forever(void* unused) {
  for (;;) spin(1);
  return unused;
}
