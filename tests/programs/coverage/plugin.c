// A library for the coverage tests.
#include "ledger.h"

int plugin(int turns) {
  volatile int sum = 0;
  while (turns-- > 0) {
    sum = sum + clamp(turns, 0, 1);  // In the library.
  }
  return sum;
}
