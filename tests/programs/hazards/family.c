// Programs with many children, or with children that outlive them.
#include <dlfcn.h>
#include <sys/time.h>

#include "hazards/hazards.h"

static void crowds(void) {
  enum { CHILDREN = 150 };
  int gate[2];
  CHECK(pipe(gate) == 0);
  for (int child = 0; child < CHILDREN; ++child) {
    if (fork() != 0) continue;
    close(gate[1]);
    call_leaf(100);
    CHECK(read(gate[0], gate, 1) == 0);
    call_leaf(100);
    _exit(0);
  }
  close(gate[1]);
  for (int child = 0, status; child < CHILDREN; ++child) CHECK(wait(&status) > 0 && status == 0);
}

OPAQUE static void keep_block(void) {
  void* volatile block = malloc(1000);
  CHECK(block != NULL && (block = realloc(block, 2000)) != NULL);
}

static void* work(void* unused) {
  call_leaf(1000);
  keep_block();
  spin(0.005);
  return unused;
}

// A little of everything that makes sprof open, map or write: leaf is called 5,000 times,
// and keep_block allocates 15,000 bytes.
static void varies(void) {
  work(NULL);
  pthread_join(start_thread(work, NULL), NULL);
  for (int turn = 0; turn < 2; ++turn) {
    const pid_t child = fork();
    if (child == 0) {
      work(NULL);
      if (turn == 0) _exit(0);
      execlp("true", "true", NULL);
      _exit(1);
    }
    expect_success(child);
  }
  void* library = dlopen("libm.so.6", RTLD_NOW);
  CHECK(library != NULL && dlclose(library) == 0);
  CHECK(usleep(5000) == 0);
  work(NULL);
  puts("done");
}

// Does the same at each byte of input. At its end, nothing of sprof's may be left.
static void varies_on_demand(void) {
  say_ready();
  for (char byte; read(STDIN_FILENO, &byte, 1) == 1; fflush(stdout)) varies();
  struct itimerval timer;
  struct sigaction action;
  CHECK(getitimer(ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_interval));
  CHECK(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void* work_after(void* leader) {
  CHECK(pthread_join(*(pthread_t*)leader, NULL) == 0 && usleep(50000) == 0);
  return work(NULL);
}

static void outlives_its_leader(void) {
  static pthread_t leader;
  leader = pthread_self();
  start_thread(work_after, &leader);
  syscall(SYS_exit, 0);
}

static void daemonizes(void) {
  CHECK(daemon(1, 1) == 0);
  usleep(100000);
  const pid_t grandchild = fork();
  if (grandchild != 0) return;
  call_leaf(100);
  spin(0.2);
}

static void daemonizes_for_ever(void) {
  CHECK(daemon(1, 1) == 0);
  say_ready();
  spin_forever(NULL);
}

int main(int argc, char** argv) {
  MODE(crowds);
  MODE(varies);
  MODE(varies_on_demand);
  MODE(outlives_its_leader);
  MODE(daemonizes);
  MODE(daemonizes_for_ever);
  return 2;
}
