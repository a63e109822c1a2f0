// Resolvers that come by their implementations in different ways. As a library, it reaches the
// exported ones through the GOT.
#include "probes/expect.h"

typedef int Function(int);
static volatile int choice = 1;

#define IMPLEMENTATION(name, added) \
  OPAQUE int name(int value) {      \
    USE(value);                     \
    return value + (added);         \
  }
static IMPLEMENTATION(hidden_one, 10) static IMPLEMENTATION(listed_one,
                                                            20) static IMPLEMENTATION(listed_two,
                                                                                      30)
    IMPLEMENTATION(exported_one, 40)

        static Function* const table[] = {listed_one, listed_two};

static Function* pick_exported(void) {
  return choice ? exported_one : hidden_one;
}

static Function* pick_listed(void) {
  return choice ? table[choice] : hidden_one;
}

static int through_got(int) __attribute__((ifunc("pick_exported")));
static int through_table(int) __attribute__((ifunc("pick_listed")));

int plugin_entry(Function* callback) {
  CHECK(through_got(0) == 40 && through_table(0) == 30);
  return callback(2);
}
