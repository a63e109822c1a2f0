// Replaces its code by an anonymous copy, as programs do to get huge pages, and then forks and
// loads a library over and over.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probes/expect.h"

enum { kRounds = 6, kPage = 4096 };

extern char _init[], etext[];

OPAQUE int work(int value) {
  USE(value);
  return value + 1;
}

static int shared_mappings(void) {
  FILE* maps = fopen("/proc/self/maps", "r");
  int count = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    count += strstr(line, "memfd:") != NULL;
  }
  fclose(maps);
  return count;
}

int main(void) {
  char* text = (char*)((unsigned long)_init / kPage * kPage);
  const size_t size = ((size_t)(etext - text) / kPage + 1) * kPage;
  void* copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(memcpy(copy, text, size), size, PROT_READ | PROT_EXEC) == 0);
  CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
  for (int round = 0; round < kRounds; ++round) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    const pid_t child = fork();
    if (child != 0) CHECK(dlclose(dlopen("libm.so.6", RTLD_NOW)) == 0);
    USE(work(round));
    close(ends[1]);
    if (child == 0) _exit(read(ends[0], ends, 1) != 0);  // It outlives the parent's dlopen.
    CHECK(waitpid(child, NULL, 0) == child);
  }
  CHECK(shared_mappings() <= 3);
  EXPECT_CALLS(work, 2 * kRounds);
  return 0;
}
