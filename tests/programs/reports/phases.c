// Three functions that use as many seconds as the arguments say, the last on a thread of its own.
#include <pthread.h>

#include "spin.h"

OPAQUE static void parse(double seconds) {
  BURN(seconds);  // The hot line of parse.
}

OPAQUE static void solve(double seconds) {
  BURN(seconds);
}

OPAQUE static void* render(void* seconds) {
  pthread_setname_np(pthread_self(), "painter");
  BURN(atof(seconds));
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc >= 4);
  say_ready();
  // With a fourth argument, until it is killed.
  do {
    parse(atof(argv[1]));
    solve(atof(argv[2]));
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, render, argv[3]) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
  } while (argc > 4);
  return 0;
}
