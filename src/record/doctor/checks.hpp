#pragma once

#include <sys/types.h>

namespace sprof {

// Prints which clocks and probes work for a process, or with 0 for commands that sprof starts, and
// why the others do not. Gives whether any clock works.
bool print_doctor_report(pid_t pid);

}  // namespace sprof
