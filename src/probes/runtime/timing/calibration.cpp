#include "probes/runtime/timing/calibration.hpp"

#include <algorithm>
#include <numeric>

#include "arch/x86/calibration_code.hpp"
#include "arch/x86/cycle_counter.hpp"
#include "arch/x86/stub_registers.hpp"
#include "tracer/inject/stepper.hpp"

namespace sprof {
namespace {

constexpr uint32_t kReferenceCalls = 1000;
constexpr int kReferenceTraps = 31;

// All that the stubs need, with a stack.
struct CalibrationMemory {
  StubControl control;
  uint32_t watchdog;
  ThreadEntry thread;
  ArcTableHeader arcs;
  std::array<ArcSlot, 1 + ARC_SEARCH_LENGTH> slots;
  std::array<LogEvent, 2 * kReferenceCalls> events;
  LogEvent end_of_log;
  std::array<uint8_t, 1024> stack;
};

// Some counters tick in steps as long as the probe, so a median will not do; but an interrupt must
// not count either.
int64_t typical(std::vector<int64_t> cycles) {
  std::sort(cycles.begin(), cycles.end());
  const int64_t limit = 2 * cycles[cycles.size() / 2] + 50;
  std::erase_if(cycles, [&](int64_t each) { return each > limit; });
  const auto count = static_cast<int64_t>(cycles.size());
  return (std::accumulate(cycles.begin(), cycles.end(), int64_t{0}) + count / 2) / count;
}

class Calibration {
 public:
  Calibration(Tracer& tracer, Thread& thread, const CalibrationCode& code, RuntimeAddress stubs,
              const SharedRegion& region)
      : thread_(thread), stepper_(tracer, thread), code_(code), stubs_(stubs), region_(region) {
    memory_.control.arc_table = remote(offsetof(CalibrationMemory, arcs));
    memory_.control.watchdog = remote(offsetof(CalibrationMemory, watchdog));
    memory_.watchdog = 1;
    memory_.end_of_log.tag = EVENT_END_OF_LOG;
  }

  std::optional<ProbeCosts> measure(Registers registers) {
    registers.set_call_number(-1);
    registers.set_sp(region_.remote(sizeof(CalibrationMemory)) - 64);
    // The first round takes the page faults.
    if (!run_calls(registers) || !run_calls(registers)) return std::nullopt;
    std::vector<int64_t> inside;
    std::vector<int64_t> outside;
    for (size_t index = 1; index < memory_.events.size(); ++index) {
      const uint64_t cycles = memory_.events[index].time - memory_.events[index - 1].time;
      (index % 2 == 1 ? inside : outside).push_back(static_cast<int64_t>(cycles));
    }
    std::vector<int64_t> traps;
    registers.set_pc(stubs_ + code_.trap_loop);
    for (int turn = 0; turn < kReferenceTraps; ++turn) {
      if (!run(registers)) return std::nullopt;
      const uint64_t trapped_at = cycle_counter_reading(registers);
      traps.push_back(static_cast<int64_t>(read_cycle_counter() - trapped_at));
    }
    return ProbeCosts{typical(inside), typical(outside), typical(traps)};
  }

 private:
  uint64_t remote(size_t offset) const { return region_.remote(offset).value; }

  bool run(Registers& registers) {
    const auto signal = thread_.set_registers(registers) ? stepper_.run() : std::nullopt;
    registers = thread_.registers().value_or(Registers{});
    return signal && signal->si_signo == SIGTRAP;
  }

  bool run_calls(Registers registers) {
    const uint64_t start = memory_.thread.cursor = remote(offsetof(CalibrationMemory, events));
    const uint64_t end = remote(offsetof(CalibrationMemory, end_of_log));
    registers.set_pc(stubs_ + code_.call_loop);
    CalibrationCode::set_call_count(registers, kReferenceCalls);
    if (!run(registers)) return false;
    if (memory_.thread.cursor == start) {
      // The stub has asked for a log, and told us its thread pointer.
      memory_.thread.thread_pointer = stub_arguments(registers).second;
      memory_.control.threads.fill(remote(offsetof(CalibrationMemory, thread)));
      set_stub_result(registers, {RuntimeAddress(start), RuntimeAddress(end)});
      if (!run(registers)) return false;
    }
    return memory_.thread.cursor == end;
  }

  Thread& thread_;
  Stepper stepper_;
  const CalibrationCode& code_;
  RuntimeAddress stubs_;
  const SharedRegion& region_;
  CalibrationMemory& memory_ = *region_.at<CalibrationMemory>(0);
};

}  // namespace

std::optional<ProbeCosts> calibrate_probes(Tracer& tracer, Thread& thread,
                                           std::vector<CalibrationRun>& calibration_runs) {
  const CalibrationCode code = CalibrationCode::write(thread.process->abi);
  std::vector<RuntimeRange> mapped;
  std::optional<RuntimeRange> stubs;
  std::shared_ptr<SharedRegion> region;
  {
    TargetMapper mapper(tracer, thread, mapped);
    if (const auto range = mapper.map_code(code.stubs.size())) stubs = *range;
    region = mapper.map_shared(sizeof(CalibrationMemory)).value_or(nullptr);
  }
  std::optional<ProbeCosts> costs;
  auto saved = thread.registers();
  if (stubs && region && saved) {
    thread.leave_restartable_sequence(*saved);
    const auto bytes = code.stubs.link({.code = stubs->start, .control = region->remote()});
    if (bytes && thread.memory().write(stubs->start, *bytes)) {
      calibration_runs.push_back(
          {*stubs, {region->remote(), region->remote(region->size())}, saved->dwarf()});
      costs = Calibration(tracer, thread, code, stubs->start, *region).measure(*saved);
      thread.set_registers(*saved);
    }
  }
  TargetMapper mapper(tracer, thread, mapped);
  for (const RuntimeRange range : std::vector(mapped)) mapper.unmap(range);
  return costs;
}

}  // namespace sprof
