// For SECONDS, one thread works and three wait in different ways. Fails if a sleeper is woken
// often.
#include <sys/epoll.h>
#include <sys/resource.h>

#include "modes.h"

static double seconds;

static void expect_few_wakings(void) {
  struct rusage usage;
  CHECK(getrusage(RUSAGE_THREAD, &usage) == 0 && usage.ru_nvcsw < 40);
}

OPAQUE static void* naps(void* unused) {
  usleep((useconds_t)(seconds * 1e6));
  expect_few_wakings();
  return unused;
}

OPAQUE static void* polls(void* unused) {
  struct epoll_event event;
  CHECK(epoll_wait(epoll_create1(0), &event, 1, (int)(seconds * 1000)) == 0);
  expect_few_wakings();
  return unused;
}

// The size of this frame shows only at run time.
OPAQUE static void* naps_in_variable_frame(void* size) {
  volatile char* space = __builtin_alloca((size_t)size);
  space[0] = 0;
  usleep((useconds_t)(seconds * 1e6));
  expect_few_wakings();
  return NULL;
}

OPAQUE static void works(void) {
  for (const double end = seconds_on(CLOCK_MONOTONIC) + seconds;
       seconds_on(CLOCK_MONOTONIC) < end;) {
    spin(0.001);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  seconds = atof(argv[1]);
  const pthread_t threads[] = {start_thread(naps, NULL), start_thread(polls, NULL),
                               start_thread(naps_in_variable_frame, (void*)1000)};
  say_ready();
  works();
  for (int index = 0; index < 3; ++index) pthread_join(threads[index], NULL);
  return 0;
}
