// With -DPLUGIN=NAME, a library. Otherwise runs the libraries named, in turn, at the same address.
#include <dlfcn.h>

#include "spin.h"

#ifdef PLUGIN
OPAQUE static void PLUGIN(void) {
  BURN(0.1);
}

void work(void) {
  PLUGIN();
  KEEP_FRAME();
}
#else
int main(int argc, char** argv) {
  void* first_address = NULL;
  for (int index = 1; index < argc; ++index) {
    void* library = dlopen(argv[index], RTLD_NOW);
    void* work = library ? dlsym(library, "work") : NULL;
    if (index == 1) first_address = work;
    CHECK(work != NULL && work == first_address);
    ((void (*)(void))work)();
    dlclose(library);
  }
  return 0;
}
#endif
