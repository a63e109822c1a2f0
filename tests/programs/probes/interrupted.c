// A timer's handler interrupts a probed function at every point, calls it too, and unwinds.
#include <execinfo.h>
#include <signal.h>
#include <sys/time.h>

#include "probes/expect.h"

enum { kSignals = 200 };

static volatile int signals;
static void* caller_of_loop;

OPAQUE long step(long value) {
  USE(value);
  return value + 1;
}

OPAQUE void on_alarm(int number) {
  void* frames[16];
  int depth = backtrace(frames, 16);
  while (depth > 0 && frames[depth - 1] != caller_of_loop) --depth;
  CHECK(depth > 0);
  signals = (int)step(signals);
  if (signals == kSignals) signal(number, SIG_IGN);
}

OPAQUE long loop(void) {
  const struct itimerval often = {{0, 1000}, {0, 1000}};
  caller_of_loop = __builtin_return_address(0);
  setitimer(ITIMER_REAL, &often, NULL);
  long turns = 0;
  while (signals < kSignals) turns = step(turns);
  return turns;
}

int main(void) {
  void* frame;
  backtrace(&frame, 1);  // Its first use loads a library, which a handler must not.
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  const long turns = loop();
  EXPECT_CALLS(step, turns + kSignals);
  EXPECT_CALLS(on_alarm, kSignals);
  return 0;
}
