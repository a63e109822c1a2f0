// clang saves and resets its counters at fork and exec, so that its arcs no longer add up.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int spawn(int is_wanted) {
  const pid_t child = fork();
  if (child == 0) {
    if (is_wanted) execl("/bin/true", "true", (char*)NULL);
    return 1;
  }
  wait(NULL);
  return 0;
}

static void replace(int is_wanted) {
  if (is_wanted) execl("/bin/true", "true", (char*)NULL);
}

int main(int argc, char** argv) {
  (void)argv;
  for (int round = 0; round < 3; ++round) {
    if (spawn(round) != 0) exit(0);
  }
  replace(0);
  if (fork() == 0) {
    replace(argc);
    abort();
  }
  int status = 0;
  if (wait(&status) < 0 || status != 0) return 1;
  if (argc > 5) execl("/bin/true", "true", (char*)NULL);
  return 0;
}
