#include "spin.h"

void plug(double seconds) {
  BURN(seconds);
}
