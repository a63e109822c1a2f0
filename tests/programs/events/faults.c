// Causes known numbers of page faults and context switches, and spends time in the kernel.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "modes.h"

enum { PAGE = 4096, BATCH = 200 };

// In batches with a rest between them, so that a profiler on a busy machine keeps up.
#define TOUCH_PAGES(count)                                                                 \
  for (int batch = 0; batch < (count) / BATCH; ++batch) {                                  \
    char* pages =                                                                          \
        mmap(0, BATCH * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); \
    CHECK(pages != MAP_FAILED);                                                            \
    for (int page = 0; page < BATCH; ++page) ((volatile char*)pages)[page * PAGE] = 1;     \
    munmap(pages, BATCH* PAGE);                                                            \
    usleep(2000);                                                                          \
  }

OPAQUE static void touch_many(void){TOUCH_PAGES(30000)}

OPAQUE static void* touch_few(void* unused) {
  TOUCH_PAGES(10000)
  return unused;
}

static void faults(void) {
  touch_many();
  pthread_join(start_thread(touch_few, NULL), NULL);
  spin(0.1);
  KEEP_FRAME();
}

static void faults_on_request(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  for (say_ready(); getchar() == '\n'; say_ready()) touch_few(NULL);
}

// As fast as it can, once.
static void storm(void) {
  enum { PAGES = 20000 };
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  char* pages = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  for (say_ready(); getchar() == '\n'; say_ready()) {
    for (int page = 0; page < PAGES; ++page) ((volatile char*)pages)[page * PAGE] = 1;
  }
}

static long switches_so_far(void) {
  struct rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

OPAQUE static void nap_often(void) {
  const long before = switches_so_far();
  for (int nap = 0; nap < 200; ++nap) usleep(500);
  printf("%ld\n", switches_so_far() - before);
}

OPAQUE static void call_kernel(void) {
  static char buffer[16 << 10];
  const int zero = open("/dev/zero", O_RDONLY);
  const int random = open("/dev/urandom", O_RDONLY);
  for (const double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 2;
       seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (int turn = 0; turn < 100; ++turn) {
      CHECK(read(zero, buffer, sizeof buffer) > 0 && read(random, buffer, 256) > 0);
    }
  }
}

static void system_time(void) {
  call_kernel();
  spin(0.1);
  KEEP_FRAME();
}

int main(int argc, char** argv) {
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  MODE(faults);
  MODE(faults_on_request);
  MODE(storm);
  MODE(nap_often);
  MODE(system_time);
  return 2;
}
