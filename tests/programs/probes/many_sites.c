// One function with more call sites than the first arc table has slots.
#include "probes/expect.h"

OPAQUE __attribute__((used)) void popular(void) {
  __asm__ volatile("nop\n nop\n nop\n nop");
}

__asm__(
    ".pushsection .text\n.type calls_from_everywhere, @function\ncalls_from_everywhere:\n"
    ".rept 70000\n call popular\n.endr\n ret\n"
    ".size calls_from_everywhere, .-calls_from_everywhere\n.popsection\n");
void calls_from_everywhere(void);

int main(void) {
  calls_from_everywhere();
  calls_from_everywhere();
  EXPECT_CALLS(popular, 140000);
  return 0;
}
