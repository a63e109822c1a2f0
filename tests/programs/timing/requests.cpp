// Serves requests of known lengths on two threads, in each of two processes, and prints for each:
// pid, tid, and the clock before the call, at its first and last statements, and after it.
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <cstdio>
#include <ctime>
#include <thread>
#include <vector>

namespace {

constexpr int kRequests = 300;

struct Times {
  long long before, first, last, after;
};

long long now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000LL + time.tv_nsec;
}

thread_local jmp_buf escape;

}  // namespace

extern "C" __attribute__((noipa)) void step() {}

// Of the three slow requests, one returns, one throws and one jumps.
extern "C" __attribute__((noipa)) void handle(int number, Times& times) {
  times.first = now();
  step();
  step();
  if (number % 100 == 50) usleep(30000);
  while (now() < times.first + 10000 + number * 37 % kRequests * 1000) {
  }
  times.last = now();
  if (number == 150) throw number;
  if (number == 250) longjmp(escape, 1);
}

static void request(int number, Times& times) {
  times.before = now();
  try {
    if (setjmp(escape) == 0) handle(number, times);
  } catch (int) {
  }
  times.after = now();
}

static void serve() {
  std::vector<Times> log(kRequests);
  for (int number = 0; number < kRequests; ++number) request(number, log[number]);
  for (const Times& times : log) {
    dprintf(1, "%d %d %lld %lld %lld %lld\n", getpid(), gettid(), times.before, times.first,
            times.last, times.after);
  }
}

int main() {
  const pid_t child = fork();
  std::thread other(serve);
  serve();
  other.join();
  if (child != 0) waitpid(child, nullptr, 0);
}
