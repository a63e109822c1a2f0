// A call graph with shared callees, recursion and a cycle, for builds with -pg.
#include "spin.h"

#ifndef PADDING
#define PADDING 0
#endif

OPAQUE void leaf(void) {
  BURN(0.004);
}

OPAQUE void once(void) {
  BURN(0.05);
  for (int call = 0; call < 10; ++call) leaf();
}

OPAQUE int countdown(int depth) {
  if (depth == 0) leaf();
  const int below = depth == 0 ? 0 : countdown(depth - 1);
  KEEP_FRAME();
  return below;
}

OPAQUE void pong(int turns);

OPAQUE void ping(int turns) {
  BURN(0.005);
  if (turns > 0) pong(turns - 1);
  KEEP_FRAME();
}

OPAQUE void pong(int turns) {
  leaf();
  if (turns > 0) ping(turns - 1);
  KEEP_FRAME();
}

int main(void) {
#if PADDING
  puts("another build");
#endif
  once();
  for (int call = 0; call < 5; ++call) countdown(3);
  for (int call = 0; call < 3; ++call) ping(7);
  return 0;
}
