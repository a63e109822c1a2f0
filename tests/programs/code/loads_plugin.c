// Loads a library that then has no path: from a memory file, or from a file that it deletes.
// Usage: loads_plugin LIBRARY memfd|deleted open|closed SECONDS
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "spin.h"

int main(int count, char** arguments) {
  CHECK(count == 5);
  const int is_memfd = strcmp(arguments[2], "memfd") == 0;
  const int copy = is_memfd ? memfd_create("plugin", 0) : open("copy.so", O_RDWR | O_CREAT, 0700);
  CHECK(sendfile(copy, open(arguments[1], O_RDONLY), NULL, 1 << 24) > 0);
  CHECK(is_memfd || unlink("copy.so") == 0);
  char path[40];
  snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
  void (*plug)(double) = (void (*)(double))dlsym(dlopen(path, RTLD_NOW), "plug");
  CHECK(plug != NULL);
  if (strcmp(arguments[3], "closed") == 0) close(copy);
  say_ready();
  for (int turn = 0; turn < atof(arguments[4]) / 0.005; ++turn) plug(0.005);
  return 0;
}
