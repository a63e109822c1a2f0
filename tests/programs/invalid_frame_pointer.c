// Spends under a hundredth of its time in generated code whose frame pointer leads off the stack.
// Prints how often it found itself traced in each half of the run.
#include <sys/mman.h>

#include "spin.h"

enum { kLooks = 400 };

// An i386 stack may lie so near the top of memory that an offset from it would wrap around.
static const unsigned char kCode[] =
    "\x55"  // push bp
#ifdef __x86_64__
    "\x48\x8d\xac\x24\x00\x00\x10\x00"  // lea bp, [sp+0x100000]
#else
    "\xbd\x00\xf0\xff\xff"  // mov bp, 0xfffff000
#endif
    "\xb9\xa0\x86\x01\x00"       // mov ecx, 100000
    "\xff\xc9\x75\xfc\x5d\xc3";  // 1: dec ecx; jnz 1b; pop bp; ret

static int is_traced(void) {
  char status[4096] = "";
  FILE* file = fopen("/proc/self/status", "r");
  CHECK(file != NULL && fread(status, 1, sizeof status - 1, file) > 0 && fclose(file) == 0);
  return strstr(status, "TracerPid:\t0\n") == NULL;
}

int main(void) {
  void* code = mmap(NULL, sizeof kCode, PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(code != MAP_FAILED);
  memcpy(code, kCode, sizeof kCode);
  int traced[2] = {0, 0};
  for (int look = 0; look < kLooks; ++look) {
    ((void (*)(void))code)();
    BURN(0.006);
    traced[look >= kLooks / 2] += is_traced();
  }
  printf("%d %d\n", traced[0], traced[1]);
  return 0;
}
