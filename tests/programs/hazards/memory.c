// Programs that manage their own pages.
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "hazards/hazards.h"

static size_t mapped_bytes(void) {
  size_t pages = 0;
  FILE* sizes = fopen("/proc/self/statm", "r");
  CHECK(sizes != NULL && fscanf(sizes, "%zu", &pages) == 1);
  fclose(sizes);
  return pages * 4096;
}

static void prints_size(void) {
  printf("%zu\n", mapped_bytes());
}

// Its limit leaves room for this, and for less than a megabyte more.
static void locks(void) {
  call_leaf(100);
  CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  void* volatile block = malloc(3 << 20);
  CHECK(block != NULL);
  free(block);
}

static void locks_and_serves(void) {
  CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  say_ready();
  getchar();
  call_leaf(100);
  void* volatile block = malloc(3 << 20);
  CHECK(block != NULL);
  free(block);
}

static void* page_of_leaf(void) {
  return (void*)((uintptr_t)leaf / 4096 * 4096);
}

static void drops_code(void) {
  call_leaf(100);
  CHECK(madvise(page_of_leaf(), 4096, MADV_DONTNEED) == 0);
  call_leaf(100);
  char* data = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *(volatile char*)data = 1;
  CHECK(madvise(data, 4096, MADV_DONTNEED) == 0 && *(volatile char*)data == 0);
}

static void drops_code_by_itself(void) {
  call_leaf(100);
  CHECK(syscall(SYS_madvise, page_of_leaf(), 4096, MADV_DONTNEED) == 0);
  call_leaf(100);
}

static void drops_headers_too(void) {
  extern char __executable_start[];
  call_leaf(100);
  const size_t size = (size_t)((char*)page_of_leaf() + 4096 - __executable_start);
  CHECK(madvise(__executable_start, size, MADV_DONTNEED) == 0);
  call_leaf(100);
}

int main(int argc, char** argv) {
  MODE(prints_size);
  MODE(locks);
  MODE(locks_and_serves);
  MODE(drops_code);
  MODE(drops_code_by_itself);
  MODE(drops_headers_too);
  return 2;
}
