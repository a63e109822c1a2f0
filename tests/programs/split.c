// 60, 30 and 10% of the time by caller, in the same leaf, for SECONDS rounded up to a half. With a
// second argument, it ends by printing the CPU time that it used.
#include "spin.h"

#define CALLER(name, share)                 \
  OPAQUE static void name(double seconds) { \
    spin(seconds*(share));                  \
    KEEP_FRAME();                           \
  }
CALLER(sixty, 0.6)
CALLER(thirty, 0.3)
CALLER(ten, 0.1)

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? atof(argv[1]) : 1;
  say_ready();
  for (int round = 0; round < seconds * 2; ++round) {
    sixty(0.5);
    thirty(0.5);
    ten(0.5);
  }
  if (argc > 2) printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
  return 0;
}
