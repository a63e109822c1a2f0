// Functions inside functions, and instances of templates, that do and do not run.
#include <cstdlib>

volatile int sink;

template <typename Value>
__attribute__((noinline)) Value twice(Value value) {
  return value + value;  // In the template.
}

// clang-format off
template <typename Function>
void call_if(bool is_wanted, Function function) { if (is_wanted) function(); }

static bool leave(int status) { exit(status); }

int main(int argc, char**) {
  call_if(argc > 5, [&] { sink = argc > 7 ? sink : 2; });
  call_if(argc > 0, [] { sink = 3; });
  call_if(argc > 6, [] {
    sink = 4;  // In a lambda that is never called.
  });
  struct Local {
    static void unused() { sink = 5; }
  };
  if (argc > 8) Local::unused();
  if (argc > 9) sink = static_cast<int>(twice<double>(argc)) + static_cast<int>(twice<unsigned>(sink));
  sink = twice<int>(argc);
  if (leave(0)) sink = 6;
}
// clang-format on
