// Preloaded into sprof: opening a thread's /proc file fails with ENOENT if HIDDEN has its name.
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((constructor)) static void spare_the_target(void) {
  unsetenv("LD_PRELOAD");
}

int open(const char* path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  const unsigned mode = va_arg(arguments, unsigned);
  va_end(arguments);
  if (strncmp(path, "/proc/", 6) == 0) {
    const char* name = strrchr(path, '/');
    const char* found = strstr(getenv("HIDDEN"), name);
    if (found != NULL && (found[strlen(name)] == '/' || found[strlen(name)] == '\0')) {
      errno = ENOENT;
      return -1;
    }
  }
  return (int)syscall(SYS_open, path, flags, mode);
}
