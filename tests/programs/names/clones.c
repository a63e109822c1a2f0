// Makes gcc clone functions in every way it knows, and spends equal time in each clone.
#include "spin.h"

struct Budget {
  double seconds;
  long unused[8];
};

static volatile int yes = 1;

__attribute__((cold)) OPAQUE static void rarely(void) {
  KEEP_FRAME();
}

OPAQUE void with_cold_half(void) {
  if (yes) {
    rarely();
    BURN(0.12);
    rarely();
  }
  KEEP_FRAME();
}

__attribute__((noinline)) static void with_constant(double seconds) {
  BURN(seconds);
}

__attribute__((noinline)) static void with_member(const struct Budget* budget) {
  const double seconds = budget->seconds;
  BURN(seconds);
}

static void with_part(int wanted) {
  if (__builtin_expect(!wanted, 1)) return;
  BURN(0.04);
  BURN(0.04);
  BURN(0.04);
}

int main(void) {
  const struct Budget budget = {.seconds = 0.12 * yes};
  with_cold_half();
  with_constant(0.12);
  with_member(&budget);
  with_part(yes);
  with_part(!yes);
  with_part(!yes);
  return 0;
}
