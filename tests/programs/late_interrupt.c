// Preloaded into sprof, holds up its twentieth PTRACE_INTERRUPT while the target runs for 0.3 s.
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/ptrace.h>

#include "spin.h"

static void let_it_run(pid_t pid) {
  clockid_t clock;
  CHECK(clock_getcpuclockid(pid, &clock) == 0);
  const double end = seconds_on(clock) + 0.3;
  while (seconds_on(clock) < end) usleep(1000);
}

long ptrace(enum __ptrace_request request, ...) {
  va_list rest;
  va_start(rest, request);
  const pid_t tid = va_arg(rest, pid_t);
  void* const address = va_arg(rest, void*);
  void* const data = va_arg(rest, void*);
  va_end(rest);
  static int interrupts;
  if (request == PTRACE_INTERRUPT && ++interrupts == 20) let_it_run(tid);
  long (*const real)(enum __ptrace_request, ...) = dlsym(RTLD_NEXT, "ptrace");
  return real(request, tid, address, data);
}
