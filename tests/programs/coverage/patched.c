// Changes the code of its library, as another tool's probe would, so that sprof must refuse that.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

int main(int argc, char** argv) {
  uint8_t* code = dlsym(dlopen(argv[1], RTLD_NOW), argv[2]);
  const uintptr_t offset = (uintptr_t)code % 4096;
  if (argc > 3) {
    if (mprotect(code - offset, offset + 1, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return 1;
    *code = 0xc3;
  }
  do {
    puts("ready");  // Serves.
    fflush(stdout);
  } while (getchar() != EOF);
  return 0;
}
