#pragma once

#include <sys/types.h>

namespace sprof {

// `attach --gcov-dump`: adds the counters of a running --coverage build to its own gcda files.
void dump_gcov_counters(pid_t pid, bool is_quiet);

}  // namespace sprof
