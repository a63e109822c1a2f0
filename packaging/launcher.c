// bin/sprof of the portable archive, linked statically. It starts the real program with the
// archive's own loader and libraries. LD_LIBRARY_PATH would do that to the target as well.
#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fail(const char* action, const char* path) {
  fprintf(stderr, "sprof: cannot %s %s: %s; keep bin and lib of the archive side by side\n", action,
          path, strerror(errno));
  return 125;
}

int main(int argc, char** argv) {
  // Reports need no /proc.
  char* self = realpath("/proc/self/exe", NULL);
  if (self == NULL && argc > 0) self = realpath(argv[0], NULL);
  if (self == NULL) return fail("find", "its own file without /proc");

  // The process takes its name from the loader's file, so that is called sprof too.
  const char* bin = dirname(self);
  char* loader = NULL;
  char* program = NULL;
  if (asprintf(&loader, "%s/../lib/sprof/loader/sprof", bin) < 0 ||
      asprintf(&program, "%s/../lib/sprof/sprof", bin) < 0) {
    return fail("build", "a path");
  }
  char* words[argc + 5];
  words[0] = loader;
  words[1] = "--library-path";
  words[2] = "$ORIGIN";  // A path would be split at any colon in it.
  words[3] = program;
  words[4] = NULL;
  for (int index = 1; index <= argc; ++index) words[index + 3] = argv[index];
  execv(loader, words);
  return fail("run", loader);
}
