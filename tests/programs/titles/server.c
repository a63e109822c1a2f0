// Forks workers that write titles over their arguments, as PostgreSQL's do. The last keeps its own.
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

int main(int argc, char** argv) {
  const char* titles[] = {"server: log writer", "worker-2", NULL};
  const size_t room = (size_t)(argv[argc - 1] + strlen(argv[argc - 1]) - argv[0]);
  for (int worker = 0; worker < 3; ++worker) {
    if (fork() != 0) continue;
    if (titles[worker] != NULL) strncpy(argv[0], titles[worker], room);
    spin(0.02);
    usleep(300000);  // The perf clock's samples are read a little later.
    return 0;
  }
  while (wait(NULL) > 0) continue;
  return 0;
}
