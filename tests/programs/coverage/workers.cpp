// Templates, threads, a child, an exception and a library that is loaded late.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "spin.h"

template <typename Number>
OPAQUE Number twice(Number value) {
  const volatile Number sum = value + value;  // In the template.
  return sum;
}

OPAQUE static void* work(void* unused) {
  for (int turn = 0; turn < 1000; ++turn) twice(turn);
  return unused;  // In each thread.
}

OPAQUE static void fail() {
  throw 1;
}

int main(int, char** argv) try {
  std::array<pthread_t, 4> threads{};
  for (pthread_t& thread : threads) CHECK(pthread_create(&thread, nullptr, work, nullptr) == 0);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  if (fork() == 0) {
    _exit(twice(0.0) > 1 ? 1 : 0);  // In the child.
  }
  int status = 1;
  CHECK(wait(&status) > 0 && status == 0);
  void* library = dlopen(argv[1], RTLD_NOW);
  CHECK(library != nullptr);
  reinterpret_cast<int (*)(int)>(dlsym(library, "plugin"))(3);
  fail();
  return 1;  // After the throw.
} catch (int) {
  return 0;  // In the handler.
}
