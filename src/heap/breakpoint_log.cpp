#include "heap/breakpoint_log.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <map>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "tracer/inject/hardware_breakpoint.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

constexpr const char* kBreakpointStays = "a breakpoint stays, and slows one of its threads: ";

void clear_with_new_tracer(const std::map<pid_t, std::set<pid_t>>& threads, Notes& notes) {
  EventLoop loop;
  Activity activity(loop);
  Tracer tracer(loop, activity, notes, false);
  for (const auto& [pid, tids] : threads) {
    const Result<> reached = tracer.trace_process(pid, Role::Named);
    if (!reached && !reached.failure().is_process_ended()) {
      notes.add(pid, kBreakpointStays + reached.reason());
    }
    for (Process* process : tracer.processes()) {
      if (process->pid != pid) continue;
      const Freeze freeze(tracer, *process);
      for (const Thread* thread : freeze.threads()) {
        if (tids.contains(thread->tid)) clear_hardware_breakpoint(*thread);
      }
    }
  }
  tracer.detach();
}

}  // namespace

BreakpointLog::BreakpointLog() : file_(memfd_create("sprof-breakpoints", MFD_CLOEXEC)) {
  if (!file_) throw Error("cannot create a memory file: {}", errno_text(errno));
}

// If this fails, the target is only slower in a case that is rare already.
void BreakpointLog::mark(pid_t tid, bool has_breakpoint) {
  std::ignore = pwrite(file_.get(), &has_breakpoint, 1, tid);
}

std::vector<pid_t> BreakpointLog::threads() const {
  std::vector<pid_t> tids;
  std::array<uint8_t, kPageSize> marks{};
  pid_t tid = 0;
  for (ssize_t count = 0; (count = pread(file_.get(), marks.data(), marks.size(), tid)) > 0;) {
    for (const uint8_t mark : std::span(marks).first(static_cast<size_t>(count))) {
      if (mark != 0) tids.push_back(tid);
      ++tid;
    }
  }
  return tids;
}

std::vector<std::string> BreakpointLog::clear_breakpoints() const {
  std::map<pid_t, std::set<pid_t>> by_process;
  for (const pid_t tid : threads()) {
    if (const auto status = read_status(tid)) by_process[status->pid].insert(tid);
  }
  if (by_process.empty()) return {};
  Notes notes;
  // The end of the thread is what lets them go.
  std::thread([&] {
    try {
      clear_with_new_tracer(by_process, notes);
    } catch (const std::exception& error) {
      notes.add(kBreakpointStays + std::string(cause_of(error)));
    }
  }).join();
  return notes.lines();
}

}  // namespace sprof
