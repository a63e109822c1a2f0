// With -DCALLER, a program that calls this library a known number of times.
#include "spin.h"

#ifdef CALLER
void library_entry(void);

int main(void) {
  for (int call = 0; call < 25; ++call) library_entry();
  return 0;
}
#else
OPAQUE void library_work(void) {
  BURN(0.002);
}

OPAQUE void library_entry(void) {
  for (int call = 0; call < 3; ++call) library_work();
  KEEP_FRAME();
}
#endif
