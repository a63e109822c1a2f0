// A resolver that may pick a function of the C library, which at a fixed address is a PLT stub.
#include "probes/expect.h"

static volatile int wants_own;

static int own_number(const char* text) {
  return text[0] - '0';
}

static int (*pick_number(void))(const char*) {
  return wants_own ? own_number : atoi;
}

int number(const char* text) __attribute__((ifunc("pick_number")));

int main(void) {
  CHECK(number("3") == 3);
  return 0;
}
