#pragma once

#include <cstddef>

namespace sprof {

size_t usable_cpu_count();  // Those that the calling thread may run on; 1 if that is not known.

// For the tracer's thread: a stopped target waits as long as we do, and a late tick is a bias.
void ask_for_prompt_wakeups();

}  // namespace sprof
