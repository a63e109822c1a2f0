// Moves its own code into other memory at the same address, as loaders of huge pages do.
// Usage: moves_text remap|overmap|memfd|everything SECONDS
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

enum { kPage = 4096, kReadWrite = PROT_READ | PROT_WRITE };

OPAQUE static void hot(void) {
  BURN(0.005);
}

OPAQUE static void outer(double seconds) {
  for (int turn = 0; turn < seconds / 0.005; ++turn) hot();
}

// One call replaces the pages, so the code that makes it finds itself there when it returns.
static void move(const char* how, char* start, size_t size, int protection) {
  if (strcmp(how, "memfd") == 0) {
    const int file = memfd_create("text", 0);
    CHECK(write(file, start, size) == (ssize_t)size);
    CHECK(mmap(start, size, protection, MAP_PRIVATE | MAP_FIXED, file, 0) == start);
    close(file);
    return;
  }
  char* copy = mmap(NULL, size, kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(copy, start, size);
  CHECK(mprotect(copy, size, protection) == 0);
  CHECK(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
  // Unlike mremap, this makes perf report the new mapping.
  if (strcmp(how, "overmap") == 0) CHECK(mprotect(start, size, protection | PROT_WRITE) == 0);
}

static int move_segments(struct dl_phdr_info* program, size_t info_size, void* how) {
  (void)info_size;
  for (int index = 0; index < program->dlpi_phnum; ++index) {
    const ElfW(Phdr) segment = program->dlpi_phdr[index];
    const int is_code = (segment.p_flags & PF_X) != 0;
    if (segment.p_type != PT_LOAD || !(is_code || strcmp(how, "everything") == 0)) continue;
    const uintptr_t address = program->dlpi_addr + segment.p_vaddr;
    const uintptr_t start = address / kPage * kPage;
    const size_t size = (address + segment.p_memsz - start + kPage - 1) / kPage * kPage;
    move(how, (char*)start, size, is_code ? PROT_READ | PROT_EXEC : kReadWrite);
  }
  return 1;
}

int main(int count, char** arguments) {
  CHECK(count == 3);
  dl_iterate_phdr(move_segments, arguments[1]);
  say_ready();
  outer(atof(arguments[2]));
  return 0;
}
