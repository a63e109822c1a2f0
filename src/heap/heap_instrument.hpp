#pragma once

#include <memory>
#include <optional>

#include "heap/breakpoint_log.hpp"
#include "probes/runtime/probe_engine.hpp"
#include "record/instrument.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

struct HeapSettings {
  std::optional<uint64_t> interval;  // Without one, the default, which may widen.
  std::optional<uint64_t> seed;
  UnwindMethod unwind = UnwindMethod::Cfi;
  std::shared_ptr<BreakpointLog> breakpoints = std::make_shared<BreakpointLog>();
};

// Records allocations through the engine's probes. It must hear of events before the engine does.
std::unique_ptr<Instrument> make_heap_instrument(const InstrumentContext& context,
                                                 const HeapSettings& settings,
                                                 std::shared_ptr<ProbeEngine> engine);

}  // namespace sprof
