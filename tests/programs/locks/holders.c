// Threads that wait for one another in many ways, all at once. In each CASE one thread sleeps in
// wait_for_CASE, and a thread named CASE holds whatever it waits for.
#include <linux/futex.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "modes.h"

struct wait_case {
  const char* name;
  void (*hold)(struct wait_case*);
  void (*wait)(struct wait_case*);
  int type, protocol, is_robust;
  pthread_mutex_t mutex;
  pthread_rwlock_t rwlock;
  pthread_cond_t condition;
  sem_t is_held, never_posted;
};

static struct timespec in_an_hour(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  time.tv_sec += 3600;
  return time;
}

static void hold_mutex(struct wait_case* c) {
  CHECK(pthread_mutex_lock(&c->mutex) == 0);
}

static void hold_for_writing(struct wait_case* c) {
  CHECK(pthread_rwlock_wrlock(&c->rwlock) == 0);
}

// The lock has had a writer, who must not be named.
static void hold_for_reading(struct wait_case* c) {
  hold_for_writing(c);
  CHECK(pthread_rwlock_unlock(&c->rwlock) == 0 && pthread_rwlock_rdlock(&c->rwlock) == 0);
}

static void hold_nothing(struct wait_case* c) {
  (void)c;
}

// Byte for byte a contended mutex, waited for as glibc would, but not through glibc.
static void wait_on_bare_futex(struct wait_case* c) {
  *(int*)&c->mutex = 2;
  for (;;) syscall(SYS_futex, &c->mutex, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static struct wait_case* interrupted;

static void wait_in_handler(int signal) {
  (void)signal;
  sem_post(&interrupted->is_held);
  wait_on_bare_futex(interrupted);
}

#define WAITER(name, call)                                      \
  OPAQUE static void wait_for_##name(struct wait_case* c) {     \
    const struct timespec real = in_an_hour(CLOCK_REALTIME);    \
    const struct timespec steady = in_an_hour(CLOCK_MONOTONIC); \
    (void)real, (void)steady;                                   \
    for (;;) (call);                                            \
  }

WAITER(normal, pthread_mutex_lock(&c->mutex))
WAITER(recursive, pthread_mutex_lock(&c->mutex))
WAITER(errorcheck, pthread_mutex_lock(&c->mutex))
WAITER(adaptive, pthread_mutex_lock(&c->mutex))
WAITER(robust, pthread_mutex_lock(&c->mutex))
WAITER(inheriting, pthread_mutex_lock(&c->mutex))
WAITER(timed, pthread_mutex_timedlock(&c->mutex, &real))
WAITER(clocked, pthread_mutex_clocklock(&c->mutex, CLOCK_MONOTONIC, &steady))
WAITER(timed_robust, pthread_mutex_timedlock(&c->mutex, &real))
WAITER(reading, pthread_rwlock_rdlock(&c->rwlock))
WAITER(writing, pthread_rwlock_wrlock(&c->rwlock))
WAITER(timed_reading, pthread_rwlock_timedrdlock(&c->rwlock, &real))
WAITER(timed_writing, pthread_rwlock_clockwrlock(&c->rwlock, CLOCK_MONOTONIC, &steady))
WAITER(other_process, pthread_mutex_lock(&c->mutex))
WAITER(readers, pthread_rwlock_wrlock(&c->rwlock))
WAITER(condition, (pthread_mutex_trylock(&c->mutex), pthread_cond_wait(&c->condition, &c->mutex)))
WAITER(semaphore, sem_wait(&c->never_posted))
WAITER(bare_futex, wait_on_bare_futex(c))
WAITER(handler, (interrupted = c, pthread_mutex_lock(&c->mutex)))
WAITER(ended_thread, pthread_mutex_lock(&c->mutex))
WAITER(parent_before_fork, pthread_mutex_lock(&c->mutex))

#define CASE(name_, hold_, ...) \
  { .name = #name_, .hold = hold_, .wait = wait_for_##name_, __VA_ARGS__ }

static struct wait_case cases[] = {
    CASE(normal, hold_mutex),
    CASE(recursive, hold_mutex, .type = PTHREAD_MUTEX_RECURSIVE),
    CASE(errorcheck, hold_mutex, .type = PTHREAD_MUTEX_ERRORCHECK),
    CASE(adaptive, hold_mutex, .type = PTHREAD_MUTEX_ADAPTIVE_NP),
    CASE(robust, hold_mutex, .is_robust = 1),
    CASE(inheriting, hold_mutex, .protocol = PTHREAD_PRIO_INHERIT),
    CASE(timed, hold_mutex),
    CASE(clocked, hold_mutex),
    CASE(timed_robust, hold_mutex, .is_robust = 1),
    CASE(reading, hold_for_writing),
    CASE(writing, hold_for_writing),
    CASE(timed_reading, hold_for_writing),
    CASE(timed_writing, hold_for_writing),
    CASE(readers, hold_for_reading),
    CASE(condition, hold_nothing),
    CASE(semaphore, hold_nothing),
    CASE(bare_futex, hold_mutex),
};

static void set_up(struct wait_case* c, int is_shared) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_settype(&attributes, c->type);
  pthread_mutexattr_setprotocol(&attributes, c->protocol);
  pthread_mutexattr_setrobust(&attributes, c->is_robust);
  pthread_mutexattr_setpshared(&attributes, is_shared);
  CHECK(pthread_mutex_init(&c->mutex, &attributes) == 0);
  CHECK(sem_init(&c->is_held, 0, 0) == 0 && sem_init(&c->never_posted, 0, 0) == 0);
}

static void* hold_and_end(void* argument) {
  struct wait_case* c = argument;
  prctl(PR_SET_NAME, c->name);
  c->hold(c);
  sem_post(&c->is_held);
  return NULL;
}

static void* hold_forever(void* argument) {
  hold_and_end(argument);
  for (;;) pause();
}

static void* wait_forever(void* argument) {
  struct wait_case* c = argument;
  prctl(PR_SET_NAME, "waiter");
  c->wait(c);
  return NULL;
}

static void start_holder(struct wait_case* c, int is_shared) {
  set_up(c, is_shared);
  start_thread(hold_forever, c);
  CHECK(sem_wait(&c->is_held) == 0);
}

static void start_waiting_process(struct wait_case* c) {
  if (fork() != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  wait_forever(c);
}

static void all(void) {
  static struct wait_case ended = CASE(ended_thread, hold_mutex);
  static struct wait_case handler = CASE(handler, hold_mutex);
  struct wait_case* shared =
      mmap(0, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  *shared = (struct wait_case)CASE(other_process, hold_mutex);
  start_holder(shared, 1);
  start_waiting_process(shared);
  struct wait_case* copied = malloc(sizeof *copied);
  *copied = (struct wait_case)CASE(parent_before_fork, hold_mutex, .is_robust = 1);
  start_holder(copied, 0);
  start_waiting_process(copied);

  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    start_holder(&cases[index], 0);
    start_thread(wait_forever, &cases[index]);
  }

  set_up(&ended, 0);
  pthread_join(start_thread(hold_and_end, &ended), NULL);
  start_thread(wait_forever, &ended);

  signal(SIGUSR1, wait_in_handler);
  start_holder(&handler, 0);
  const pthread_t waiter = start_thread(wait_forever, &handler);
  while (*(volatile int*)&handler.mutex != 2) usleep(1000);
  pthread_kill(waiter, SIGUSR1);
  CHECK(sem_wait(&handler.is_held) == 0);
}

// One waiter sleeps on while the lock passes from "first" to "second". They hand it over by
// writing its owner, as if the second had been quicker than the waiter at each unlock.
static struct wait_case passed = CASE(normal, hold_mutex);

static void* take_over(void* unused) {
  prctl(PR_SET_NAME, "second");
  CHECK(getchar() == '\n');
  passed.mutex.__data.__owner = gettid();
  say_ready();
  for (;;) pause();
  return unused;
}

static void changing_hands(void) {
  passed.name = "first";
  start_holder(&passed, 0);
  start_thread(wait_forever, &passed);
  start_thread(take_over, NULL);
}

int main(int argc, char** argv) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  argc > 1 && strcmp(argv[1], "changing_hands") == 0 ? changing_hands() : all();
  say_ready();
  for (;;) pause();
}
