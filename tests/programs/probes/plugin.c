#include "probes/expect.h"

static int base;

OPAQUE static int plugin_helper(int value) {
  USE(value);
  return value + 1;
}

__attribute__((constructor)) static void start(void) {
  base = plugin_helper(0);
}

int plugin_entry(int (*callback)(int)) {
  return plugin_helper(callback(base));
}
