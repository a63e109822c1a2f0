// A threaded service in which 1 request in 200 is slow, for one of three reasons: another thread
// holds a lock, a fresh buffer takes page faults, or a write blocks. It logs its slow requests, so
// that a profiler's answer can be checked.
//
//   gcc -O2 -g -pthread slow_requests.c -o slow_requests
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline))

enum { WORKERS = 2, SLOW_ONE_IN = 200, REPORT_BYTES = 48 << 20, AUDIT_BYTES = 256 << 10 };
enum trouble { LOCK, PAGE_FAULTS, WRITE, NONE };
static const char* const trouble_names[] = {"lock", "page faults", "write"};

struct request {
  enum trouble trouble;
  struct shard* shard;
  unsigned key;
  double start, end;
};

// Each worker has its own part of the cache.
static struct shard {
  pthread_mutex_t lock;
  unsigned hits;
} shards[WORKERS];

static struct shard* _Atomic shard_to_compact;
static sem_t compaction_wanted, compaction_begun;
static int audit_pipe[2];
static atomic_uint request_count;

static double unix_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

STEP void parse(struct request* request) {
  for (unsigned round = 0; round < 50000; ++round) request->key = request->key * 31 + round;
}

STEP void look_up(struct request* request) {
  pthread_mutex_lock(&request->shard->lock);
  request->shard->hits += request->key & 1;
  pthread_mutex_unlock(&request->shard->lock);
}

STEP void build_report(void) {
  char* report = mmap(0, REPORT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (report == MAP_FAILED) abort();
  for (size_t at = 0; at < REPORT_BYTES; at += 4096) report[at] = 1;
  if (munmap(report, REPORT_BYTES) != 0) abort();
}

STEP void write_audit_log(void) {
  static char record[AUDIT_BYTES];
  if (write(audit_pipe[1], record, sizeof record) != sizeof record) abort();
}

STEP void handle(struct request* request) {
  request->start = unix_seconds();
  parse(request);
  look_up(request);
  if (request->trouble == PAGE_FAULTS) build_report();
  if (request->trouble == WRITE) write_audit_log();
  request->end = unix_seconds();
}

static void* serve(void* shard) {
  pthread_setname_np(pthread_self(), "worker");
  for (;; usleep(1000)) {
    const unsigned number = ++request_count;
    struct request request = {number % SLOW_ONE_IN == 0 ? number / SLOW_ONE_IN % NONE : NONE, shard,
                              number, 0, 0};
    if (request.trouble == LOCK) {
      shard_to_compact = shard;
      sem_post(&compaction_wanted);
      while (sem_wait(&compaction_begun) != 0) continue;
    }
    const double dispatched = unix_seconds();
    handle(&request);
    const double latency = unix_seconds() - dispatched;
    if (request.trouble == NONE) continue;
    printf("slow request (%s): thread %d at %.6f took %.3f ms, %.3f ms with dispatch\n",
           trouble_names[request.trouble], gettid(), request.start,
           (request.end - request.start) * 1e3, latency * 1e3);
  }
  return 0;
}

STEP void compact_cache(struct shard* shard) {
  for (const double end = unix_seconds() + 0.05; unix_seconds() < end;) {
    for (unsigned round = 0; round < 100000; ++round) shard->hits = shard->hits * 31 + round;
  }
}

static void* run_janitor(void* unused) {
  pthread_setname_np(pthread_self(), "janitor");
  for (;;) {
    if (sem_wait(&compaction_wanted) != 0) continue;
    struct shard* shard = shard_to_compact;
    pthread_mutex_lock(&shard->lock);
    sem_post(&compaction_begun);
    compact_cache(shard);
    pthread_mutex_unlock(&shard->lock);
  }
  return unused;
}

int main(void) {
  // Where Yama lets only ancestors attach, this lets the user's other processes do so too.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  setvbuf(stdout, 0, _IOLBF, 0);
  if (pipe(audit_pipe) != 0) return 1;
  sem_init(&compaction_wanted, 0, 0);
  sem_init(&compaction_begun, 0, 0);
  pthread_t thread;
  pthread_create(&thread, 0, run_janitor, 0);
  for (int index = 0; index < WORKERS; ++index) {
    pthread_mutex_init(&shards[index].lock, 0);
    pthread_create(&thread, 0, serve, &shards[index]);
  }
  puts("ready");

  // The reader of the audit log is slow, as a remote collector might be.
  static char chunk[16 << 10];
  while (read(audit_pipe[0], chunk, sizeof chunk) > 0) usleep(4000);
}
