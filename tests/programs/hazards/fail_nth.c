// Preloaded into sprof: makes one of its worker's calls fail, or that one and all that follow.
// SPROF_FAULT is "KIND N ONCE|ONWARD FILE". FILE holds an int: the calls of that kind so far.
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static char chosen_kind[16];
static int chosen_call;
static int goes_on;
static atomic_int* calls;
static pid_t worker;

__attribute__((constructor)) static void read_orders(void) {
  char how[16];
  char path[4096];
  const char* orders = getenv("SPROF_FAULT");
  if (orders == NULL ||
      sscanf(orders, "%15s %d %15s %4095s", chosen_kind, &chosen_call, how, path) != 4) {
    abort();
  }
  goes_on = strcmp(how, "ONWARD") == 0;
  const int file = open(path, O_RDWR);
  calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  unsetenv("LD_PRELOAD");  // The target is to be spared.
}

int prctl(int option, ...) {
  va_list list;
  va_start(list, option);
  unsigned long arguments[4];
  for (int index = 0; index < 4; ++index) arguments[index] = va_arg(list, unsigned long);
  va_end(list);
  if (option == PR_SET_NAME && strcmp((char*)arguments[0], "sprof-worker") == 0) worker = getpid();
  return REAL(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
}

static int fails(const char* kind, int error_number) {
  if (getpid() != worker || strcmp(kind, chosen_kind) != 0) return 0;
  const int call = ++*calls;
  if (call < chosen_call || (call > chosen_call && !goes_on)) return 0;
  errno = error_number;
  return 1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved.
int open(const char* path, int flags, ...) {
  va_list list;
  va_start(list, flags);
  const int mode = va_arg(list, int);
  va_end(list);
  return fails("open", EMFILE) ? -1 : REAL(open)(path, flags, mode);
}

DIR* opendir(const char* path) {
  return fails("open", EMFILE) ? NULL : REAL(opendir)(path);
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) {
  if (fails("mmap", ENOMEM)) return MAP_FAILED;
  return REAL(mmap)(address, size, protection, flags, file, offset);
}

int pipe2(int ends[2], int flags) {
  return fails("pipe", EMFILE) ? -1 : REAL(pipe2)(ends, flags);
}

pid_t fork(void) {
  return fails("fork", EAGAIN) ? -1 : REAL(fork)();
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  return fails("write", EIO) ? -1 : REAL(pwrite)(file, bytes, size, offset);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// Small blocks come from memory that the allocator has already; it is the larger ones that fail.
// Only those of C++ do here: elfutils aborts when it gets none.
void* malloc(size_t size) {
  extern void* __libc_malloc(size_t);
  Dl_info caller;
  const int is_chosen = size >= 4096 && worker != 0 && strcmp(chosen_kind, "malloc") == 0 &&
                        dladdr(__builtin_return_address(0), &caller) != 0 &&
                        strstr(caller.dli_fname, "libstdc++") != NULL;
  return is_chosen && fails("malloc", ENOMEM) ? NULL : __libc_malloc(size);
}
