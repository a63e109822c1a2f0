#pragma once

#include <functional>

#include "probes/runtime/installed_patch.hpp"
#include "probes/runtime/sigtrap_state.hpp"
#include "probes/runtime/timing/calibration.hpp"
#include "probes/runtime/timing/call_observer.hpp"

namespace sprof {

using CodeReader = std::function<std::vector<LoadedCode>(pid_t pid, pid_t tid)>;

// What the probes of all address spaces share.
struct ProbeContext {
  Tracer& tracer;
  Notes& notes;
  ProbeCatalog& catalog;
  SigtrapState& sigtrap;
  CodeReader read_code;
  std::function<void()> replay_soon;  // A full log is waiting.
  // Late samples may still point into a patch that is gone.
  std::function<void(pid_t, const InstalledPatch&)> retired;
  std::vector<CalibrationRun> calibration_runs;
  CallObserver* call_observer = nullptr;  // Needed if any function is timed.
};

}  // namespace sprof
