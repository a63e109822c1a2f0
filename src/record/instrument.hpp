#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "arch/x86/snapshot.hpp"
#include "record/module_table.hpp"
#include "record/profile_builder.hpp"
#include "sampling/clock.hpp"
#include "tracer/tracer.hpp"
#include "unwind/code_map.hpp"

namespace sprof {

// A feature that changes the target to measure it: calls, coverage, the heap. With one, every
// thread is traced. An exception from a callback ends the recording, through the usual detach.
class Instrument : public TraceObserver {
 public:
  // Before anything is touched, for each program named on the command line: refuse with an Error.
  // `running` holds the mappings of a process being attached, and is null for `run`.
  virtual void check(Binary& /*program*/, const CodeMap* /*running*/) {}

  // An instrument starts paused, and resume() may come before the first process.
  virtual void resume() = 0;
  virtual void pause() = 0;
  virtual void clear() = 0;

  // While results are held, contribute() and flush() give exactly what clear() takes away.
  virtual void hold_results(bool /*is_held*/) {}

  // If the thread was inside our code, makes the snapshot show the target's own. Samples from perf
  // come milliseconds late, so that code, and the process, may be gone by then. Gives whether
  // the thread was doing sprof's own work: a trap, an injected system call or a calibration.
  virtual bool translate(pid_t /*pid*/, Snapshot& /*snapshot*/) { return false; }

  // Comes just before the profile is copied: the last chance to add to the live builder.
  virtual void before_snapshot() {}

  // Adds the results so far, and notes, to a copy of the profile. It also comes after detach, with
  // `is_final`, when the tracer no longer has any process.
  virtual void contribute(ProfileBuilder& builder, bool is_final) = 0;

  // Writes files of the instrument's own: at a dump, at a checkpoint, and at the end.
  virtual void flush(bool /*is_checkpoint*/) {}
};

class PythonStacks;

struct InstrumentContext {
  EventLoop& loop;
  Tracer& tracer;
  Notes& notes;
  ModuleTable& modules;
  PythonStacks& python;
  ProfileBuilder& builder;  // The live one, of which contribute() is given a copy.
  std::function<ThreadId(TaskId)> thread_id;
};

// Called once, on the tracer's thread. Several features may share one engine, hence the list.
using InstrumentFactory =
    std::function<std::vector<std::unique_ptr<Instrument>>(const InstrumentContext&)>;

}  // namespace sprof
