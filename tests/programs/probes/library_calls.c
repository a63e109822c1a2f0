// Calls into the C library, through an ifunc too, and into a library that comes and goes.
#include <dlfcn.h>
#include <unistd.h>

#include "probes/expect.h"

enum { kCalls = 1000, kLoads = 3 };

OPAQUE int callback(int value) {
  USE(value);
  return value + 1;
}

int main(int argc, char** argv) {
  for (int turn = 0; turn < kCalls; ++turn) {
    const char* volatile text = "haystack";
    CHECK(getppid() > 0 && strrchr(text, 'y') == text + 2);
  }
  for (int load = 0; load < kLoads && argc > 1; ++load) {
    void* library = dlopen(argv[1], RTLD_NOW);
    CHECK(library != NULL);
    int (*entry)(int (*)(int)) = (int (*)(int (*)(int)))dlsym(library, "plugin_entry");
    CHECK(entry(callback) == 3);
    CHECK(dlclose(library) == 0);
  }
  return 0;
}
