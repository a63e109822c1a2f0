// Pairs of identical functions, of which only the second ever runs.
volatile int sink;

#define STIR(x) (sink *= (x), sink ^= 3, sink += (x), sink *= (x), sink ^= 5, sink -= (x))
#define WORK(x) \
  for (int i = 0; i < (x); ++i) STIR(x), STIR(i), STIR(x)

static __attribute__((noinline)) void never(int x) {
  WORK(x);  // Never runs.
}

static __attribute__((noinline)) void often(int x) {
  WORK(x);  // Runs often.
}

void public_never(int x) {
  WORK(x + 1);  // Never runs in public.
}

void public_often(int x) {
  WORK(x + 1);  // Runs often in public.
}

// Another name for one function is no twin.
__attribute__((noinline)) void single(void) {
  sink = 9;  // Runs once.
}
void other_name(void) __attribute__((alias("single")));

#define DEFINE_TWO(first, second)               \
  __attribute__((noinline)) void first(void) {  \
    sink += 100;                                \
  }                                             \
  __attribute__((noinline)) void second(void) { \
    sink *= 200;                                \
  }
DEFINE_TWO(unused_by_macro, used_by_macro)

int main(int argc, char** argv) {
  (void)argv;
  for (int i = 0; i < 10; ++i) often(argc + i), public_often(argc);
  if (argc > 5) never(argc), public_never(argc);
  other_name();
  used_by_macro();
  return 0;
}
