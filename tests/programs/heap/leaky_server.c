// A threaded server that checks its blocks, and leaks some through the wrapper that allocates all
// of them. It answers each line on standard input once every thread has moved on. Before that, the
// line "grow" makes it keep 50 MB more. Build it with -fno-builtin.
#include <stdatomic.h>

#include "heap/account.h"
#include "modes.h"

enum { WORKERS = 4, CACHED = 16 };
static atomic_uint progress[WORKERS];
static _Atomic(char*) cache[CACHED];  // One thread allocates these, and another frees them.

OPAQUE static char* checked_malloc(size_t size) {
  char* block = malloc(size);
  CHECK(block != NULL);
  return block;
}

OPAQUE static void parse_request(unsigned number) {
  const size_t size = 100 + number * 7919 % 40000;
  char* text = checked_malloc(size);
  text[0] = text[size - 1] = (char)number;
  CHECK((text = realloc(text, 2 * size)) != NULL);
  CHECK(text[0] == (char)number && text[size - 1] == (char)number);
  free(text);
  USE(0);
}

OPAQUE static void cache_reply(unsigned number) {
  char* former = atomic_exchange(&cache[number % CACHED], strcpy(checked_malloc(9000), "reply"));
  CHECK(former == NULL || strcmp(former, "reply") == 0);
  free(former);
  USE(0);
}

OPAQUE static void open_session(void) {
  used(checked_malloc(8000));
}

OPAQUE static void grow_index(void) {
  for (int turn = 0; turn < 1000; ++turn) used(malloc(50000));
}

static void* serve(void* counter) {
  for (unsigned number = 0;; ++number, ++*(atomic_uint*)counter, usleep(2000)) {
    parse_request(number);
    cache_reply(number);
    open_session();
  }
  return NULL;
}

int main(void) {
  used(checked_malloc(100 << 20));  // From before sprof came.
  for (int index = 0; index < WORKERS; ++index) start_thread(serve, &progress[index]);
  say_ready();
  for (char line[20]; fgets(line, sizeof line, stdin) != NULL; fflush(stdout)) {
    if (strcmp(line, "grow\n") == 0) grow_index();
    for (int index = 0; index < WORKERS; ++index) {
      for (const unsigned before = progress[index]; progress[index] == before;) usleep(500);
    }
    puts("well");
  }
  return 0;
}
