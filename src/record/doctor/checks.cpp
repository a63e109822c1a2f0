#include "record/doctor/checks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "base/unicode.hpp"
#include "os/refusals.hpp"
#include "os/thread_files.hpp"
#include "record/module_table.hpp"
#include "record/program_traits.hpp"
#include "record/real_program.hpp"
#include "record/record_options.hpp"
#include "sampling/itimer_clock.hpp"
#include "sampling/perf_clock.hpp"
#include "tracer/access.hpp"
#include "tracer/diagnosis.hpp"

namespace sprof {
namespace {

void print_finding(std::string_view subject, const Result<>& finding,
                   const std::vector<std::string>& limits = {}) {
  const char* verdict = !finding ? "no" : limits.empty() ? "yes" : "partly";
  std::string text = fmt::format("{:<19}{}", subject, verdict);
  const std::vector<std::string> details = finding ? limits : std::vector{finding.reason()};
  for (const std::string& detail : details) {
    text += fmt::format("{}{}", &detail == details.data() ? ": " : ". Also, ", displayable(detail));
  }
  std::puts(text.c_str());
}

bool examine_perf(pid_t pid) {
  const Result<PerfLimits> perf = check_perf(pid, RecordOptions{}.period());
  if (!perf) {
    print_finding("perf clock", perf.failure());
    return false;
  }
  std::vector<std::string> limits;
  if (!perf->sees_system_time) {
    limits.emplace_back(
        "system time is counted but not sampled; use --clock ptrace, or set "
        "kernel.perf_event_paranoid to 1");
  }
  if (perf->has_small_buffers) {
    limits.push_back("buffers are small, since " + explain_locked_memory());
  }
  print_finding("perf clock", {}, limits);
  return true;
}

bool examine_tracing(pid_t pid) {
  const pid_t tid = pid == 0 ? 0 : live_thread_or_leader(pid);
  Result<> tracing = pid == 0 ? Result<>() : TracingHazards().check(program_of_process(tid), tid);
  if (const int error = tracing ? try_ptrace(pid) : 0)
    tracing = Failure(explain_ptrace_failure(pid, error));
  const Access access = pid == 0 ? Access::of_command(Abi::X86_64) : Access::of_untraced(tid);
  std::vector<std::string> coarseness;
  if (const auto times = check_thread_visibility(pid == 0 ? gettid() : tid).times_obstacle) {
    coarseness.push_back(times->reason());
  }
  print_finding("ptrace clock", tracing, coarseness);
  const Result<> arming = tracing ? access.can_arm_timer() : tracing;
  print_finding("itimer clock", arming && pid != 0 ? ItimerClock::can_sample(pid) : arming,
                coarseness);
  std::vector<std::string> limits;
  if (const auto timing = access.can_time_calls(); !timing) limits.push_back(timing.reason());
  print_finding("probes", tracing ? access.can_install_probes() : tracing, limits);
  if (pid == 0 && tracing) {
    const auto yama = explain_yama(false);
    print_finding("tracing on attach", yama ? *yama : Result<>());
  }
  return static_cast<bool>(tracing);
}

void examine_waits(pid_t pid) {
  const ThreadVisibility seen =
      check_thread_visibility(pid == 0 ? gettid() : live_thread_or_leader(pid));
  const auto& limit = seen.waits_obstacle ? seen.waits_obstacle : seen.times_obstacle;
  print_finding("waits (--wall)", {},
                limit ? std::vector{limit->reason()} : std::vector<std::string>());
}

void examine_debug_data(pid_t pid) {
  ModuleTable modules(false);
  modules.read_code_map(pid, live_thread_or_leader(pid));
  constexpr std::string_view kWhere =
      "or install its debug package (under /usr/lib/debug), or pass --debuginfod";
  for (const RecordedModule& module : modules.modules()) {
    if (!module.binary || !module.binary->is_program()) continue;
    const auto unless = [&](bool is_there, std::string_view lack) {
      return is_there ? Result<>() : Failure("{} {}, {}", module.path, lack, kWhere);
    };
    print_finding("function names", unless(module.binary->has_symbol_table(),
                                           "is stripped; use an unstripped build"));
    print_finding("lines and coverage",
                  unless(module.binary->has_line_table(), "has no debug data; build it with -g"));
    return;
  }
  const std::vector<std::string> causes = modules.notes();
  print_finding("function names",
                Failure(causes.empty() ? "its executable cannot be read" : causes.front()));
}

}  // namespace

bool print_doctor_report(pid_t pid) {
  check_procfs();
  const bool has_perf = examine_perf(pid);
  const bool has_ptrace = examine_tracing(pid);
  if (has_perf || has_ptrace) examine_waits(pid);
  if (pid != 0) examine_debug_data(pid);
  std::puts(has_perf     ? "\n--clock auto will use perf."
            : has_ptrace ? "\n--clock auto will use ptrace."
                         : "\nNo clock works.");
  return has_perf || has_ptrace;
}

}  // namespace sprof
