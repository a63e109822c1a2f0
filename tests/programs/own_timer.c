// Programs that want SIGPROF or ITIMER_PROF for themselves, or look at what they inherited.
#include <signal.h>
#include <sys/time.h>

#include "modes.h"

static volatile int ticks;

static void on_tick(int signal) {
  ticks += signal == SIGPROF;
}

static void start_ticking(void) {
  const struct itimerval every = {{0, 20000}, {0, 20000}};
  signal(SIGPROF, on_tick);
  CHECK(setitimer(ITIMER_PROF, &every, NULL) == 0);
}

// Prints the signals that came, and those that were due. The timer runs on a clock of whole kernel
// ticks, which strays from true CPU time on a busy machine.
static void at_once(void) {
  const clockid_t timer_clock = -8;
  start_ticking();
  const double start = seconds_on(timer_clock);
  spin(0.4);
  printf("%d %f\n", ticks, (seconds_on(timer_clock) - start) / 0.02);
}

// After so many calls that they are no longer watched.
static void later(void) {
  for (int call = 0; call < 1000; ++call) getppid();
  spin(0.2);
  at_once();
}

static void for_ever(void) {
  start_ticking();
  say_ready();
  spin_forever(NULL);
}

static void timer_only(void) {
  const struct itimerval distant = {{0, 0}, {1000, 0}};
  CHECK(setitimer(ITIMER_PROF, &distant, NULL) == 0);
  say_ready();
  spin_forever(NULL);
}

static void waits_for_any_signal(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  start_thread(spin_forever, NULL);
  const struct timespec time = {0, 300000000};
  CHECK(sigtimedwait(&all, NULL, &time) < 0 && errno == EAGAIN);
}

static void works_with_it_blocked(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  spin(0.3);
  sigprocmask(SIG_UNBLOCK, &all, NULL);
}

static void sends_itself_the_signal(void) {
  spin(0.1);
  raise(SIGPROF);
}

static void is_untouched(void) {
  struct itimerval timer;
  struct sigaction action;
  CHECK(getitimer(ITIMER_PROF, &timer) == 0 && !timerisset(&timer.it_value));
  CHECK(sigaction(SIGPROF, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void checks_itself_on_request(void) {
  start_thread(spin_forever, NULL);
  say_ready();
  getchar();
  is_untouched();
}

int main(int argc, char** argv) {
  MODE(at_once);
  MODE(later);
  MODE(for_ever);
  MODE(timer_only);
  MODE(waits_for_any_signal);
  MODE(works_with_it_blocked);
  MODE(sends_itself_the_signal);
  MODE(is_untouched);
  MODE(checks_itself_on_request);
  return 2;
}
