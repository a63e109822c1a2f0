// Spends its time in an inlined call, two overloads, a template and a lambda.
#include "spin.h"

namespace geometry {

__attribute__((always_inline)) static inline void polish(double seconds) {
  BURN(seconds);  // In polish.
}

struct Shape {
  OPAQUE void draw(int) const {
    polish(0.03);  // Calls polish.
    KEEP_FRAME();
  }
  OPAQUE void draw(const char*) const { BURN(0.03); }
};

template <typename Action>
OPAQUE int repeat(Action action) {
  action();
  return 0;
}

}  // namespace geometry

int main() {
  const geometry::Shape shape;
  shape.draw(1);
  shape.draw("twice");
  volatile int result = geometry::repeat([]() __attribute__((always_inline)) { BURN(0.03); });
  return result;
}
