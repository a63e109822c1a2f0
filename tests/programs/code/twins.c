// Pairs of identical functions, of which one runs; and one function with two names.
#include "spin.h"

volatile int sink;

#define LOCAL_BODY \
  for (int turn = 0; turn < 20000; ++turn) sink += turn * count;

// Too long to be inlined, or to be copied back into a stand-in.
#define GLOBAL_BODY                                 \
  for (int turn = 0; turn < 100 + count; ++turn) {  \
    sink += count * turn;                           \
    if (sink == 77) sink ^= 5;                      \
    if (sink == 99) sink -= 3;                      \
    sink *= 3;                                      \
    sink += (sink & 1024) ? count / 7 : count % 13; \
  }

__attribute__((noinline)) static void never(int count) {
  LOCAL_BODY
}

__attribute__((noinline)) static void often(int count) {
  LOCAL_BODY
}

void idle(int count) {
  GLOBAL_BODY
}

void busy(int count){GLOBAL_BODY}

OPAQUE void named(void) {
  sink ^= 1;
}
void named_again(void) __attribute__((alias("named")));

OPAQUE void wrapper(void) {
  named();
}

int main(int count, char** arguments) {
  (void)arguments;
  for (int turn = 0; turn < 1000; ++turn) {
    often(turn);
    busy(turn);
    wrapper();
  }
  if (count > 5) {
    never(count);
    idle(count);
  }
  return 0;
}
