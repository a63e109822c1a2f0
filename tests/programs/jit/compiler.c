// Generates code and tells of it, in a perf map or a jitdump file. It prints the CPU time of each
// piece of code, as "SECONDS NAME".
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "modes.h"

// push fp; mov fp, sp; mov ecx, 10^6; 1: dec ecx; jnz 1b; pop fp; ret
static const char kLoop[] =
    "\x55"
#ifdef __x86_64__
    "\x48"
#endif
    "\x89\xe5\xb9\x40\x42\x0f\x00\xff\xc9\x75\xfc\x5d\xc3";
enum { kLoopStart = sizeof kLoop - 7, kSlotSize = 64, kLoad = 0, kMove = 1, kLines = 2 };

static char* slots;
static FILE* dump;

static uint64_t slot(int index) {
  if (!slots) {
    slots =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int at = 0; at < 4096; at += kSlotSize) memcpy(slots + at, kLoop, sizeof kLoop);
  }
  return (uintptr_t)(slots + index * kSlotSize);
}

OPAQUE static void run(int index, const char* name, double seconds) {
  const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);
  static double quickest_turn = 1;
  double used = 0;
  while (used < seconds) {
    // Rarely: on a busy machine, reading that clock is where a thread loses its CPU.
    for (int call = 0; call < 32; ++call) ((void (*)(void))(uintptr_t)slot(index))();
    const double turn = seconds_on(CLOCK_THREAD_CPUTIME_ID) - start - used;
    used += turn;
    if (turn < quickest_turn) quickest_turn = turn;
    if (turn > 2.5 * quickest_turn) log_if_paused(turn - quickest_turn);
  }
  printf("%f %s\n", used, name);
  fflush(stdout);
}

static void write_map(const char* mode, const char* format, int index, const char* name) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, mode);
  fprintf(map, format, (unsigned long long)slot(index), name);
  fclose(map);
  FILE* litter = fopen("litter", "a");
  fprintf(litter, "%s\n", path);
  fclose(litter);
}

static void list(int index, const char* name) {
  write_map("a", "%llx 40 %s\n", index, name);
}

static void list_and_run(int index, const char* name, double seconds) {
  list(index, name);
  run(index, name, seconds);
}

static void reused(void) {
  list_and_run(0, "first tenant", 0.3);
  list_and_run(0, "second tenant", 0.1);
  list_and_run(1, "first tenant", 0.1);
}

static void forked(void) {
  list(0, "App.inherited()");
  list_and_run(1, "App.shared()", 0.1);
  if (fork() == 0) {
    list_and_run(1, "App.ofChild()", 0.1);
    list_and_run(2, "App.shared()", 0.1);
    run(0, "App.inherited()", 0.1);
    _exit(0);
  }
  wait(NULL);
  run(1, "App.shared()", 0.1);
}

static void tiers(void) {
  static const char* const kNames[][2] = {
      {"JS:^parse /my app.js:3:7", "JS:parse /my app.js:3:7"},
      {"LazyCompile:*parse /my app.js:3:7", "JS:parse /my app.js:3:7"},
      {"LazyCompile:*parse /node18.js:3", "JS:parse /node18.js:3"},
      {"void [App] App::Run(int32)[QuickJitted]", "void [App] App::Run(int32)"},
      {"void [App] App::Run(int32)[OptimizedTier1]", "void [App] App::Run(int32)"},
      {"void shop.part.Bolt.turn()", "void shop.part.Bolt.turn()"}};
  for (int index = 0; index < 6; ++index) {
    list(index, kNames[index][0]);
    run(index, kNames[index][1], 0.05);
  }
}

// As the JVM does, and then as an editor might.
static void rewritten(void) {
  run(0, "listed late", 0.2);
  write_map("w", "0x%016llx 0x0000000000000040 %s\n", 0, "listed late");
  run(0, "listed late", 0.2);
  write_map("w", "\xef\xbb\xbf%llX 40 %s\r\n\r\nnonsense\r\n", 1, "saved on Windows");
  write_map("a", "%llx\t40\t%s", 2, "without a newline");
  run(1, "saved on Windows", 0.1);
  run(2, "without a newline", 0.1);
}

static void listed_together(void) {
  run(0, "one", 0.1);
  write_map("w", "%1$llx 40 %2$s\n%1$llx 40 other\n", 0, "one");
}

static void unlisted(void) {
  run(0, "[generated]", 0.1);
}

static void left_by_another(void) {
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  list(0, "stale");
  CHECK(utimensat(AT_FDCWD, path, (struct timespec[]){{1000, 0}, {1000, 0}}, 0) == 0);
  say_ready();
  run(0, "[generated]", 100);
}

static void put(uint64_t value, size_t size) {
  fwrite(&value, size, 1, dump);
}

static void start_record(int kind, size_t size) {
  put(kind, 4);
  put(16 + size, 4);
  put((uint64_t)(seconds_on(CLOCK_MONOTONIC) * 1e9), 8);
}

static void load(int index, const char* name, int line) {
  static const char kFile[] = "script.txt";
  start_record(kLines, 16 + 2 * (16 + sizeof kFile));
  put(slot(index), 8);
  put(2, 8);
  for (int entry = 0; entry < 2; ++entry) {
    put(slot(index) + entry * kLoopStart, 8);
    put(line - 1 + entry, 8);
    fwrite(kFile, sizeof kFile, 1, dump);
  }
  start_record(kLoad, 40 + strlen(name) + 1 + sizeof kLoop);
  const uint64_t fields[] = {getpid(), slot(index), slot(index), sizeof kLoop, line};
  fwrite(fields, sizeof fields, 1, dump);
  fwrite(name, strlen(name) + 1, 1, dump);
  fwrite(kLoop, sizeof kLoop, 1, dump);
}

// Nothing reaches the file before the program ends.
static void open_dump(void) {
  char path[64];
  snprintf(path, sizeof path, "jit-%d.dump", getpid());
  CHECK((dump = fopen(path, "w+")) != NULL);
  CHECK(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
  const uint32_t header[10] = {0x4a695444, 1, 40, 0, 0, getpid()};
  fwrite(header, sizeof header, 1, dump);
}

static void dumped(void) {
  open_dump();
  load(0, "moved", 10);
  run(0, "moved", 0.1);
  start_record(kMove, 48);
  const uint64_t fields[] = {getpid(), slot(1), slot(0), slot(1), sizeof kLoop, 10};
  fwrite(fields, sizeof fields, 1, dump);
  load(0, "successor", 20);
  run(0, "successor", 0.2);
  run(1, "moved", 0.2);
}

static void damaged(void) {
  open_dump();
  load(0, "before the damage", 10);
  run(0, "before the damage", 0.1);
  start_record(kLoad, 0);
  load(0, "after the damage", 20);
  run(0, "[generated]", 0.1);
}

int main(int argc, char** argv) {
  MODE(reused);
  MODE(forked);
  MODE(tiers);
  MODE(rewritten);
  MODE(listed_together);
  MODE(unlisted);
  MODE(left_by_another);
  MODE(dumped);
  MODE(damaged);
  return 2;
}
