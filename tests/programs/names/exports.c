// A program whose time goes to a private function that lies just after an exported one.
#include "spin.h"

#ifndef HIDDEN
#define HIDDEN private_worker
#endif

static void HIDDEN(void);

OPAQUE void exported_entry(void) {
  HIDDEN();
  KEEP_FRAME();
}

OPAQUE static void HIDDEN(void) {
  BURN(0.08);
}

int main(void) {
  exported_entry();
  KEEP_FRAME();
  return 0;
}
