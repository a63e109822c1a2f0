#include "coverage/live_counters.hpp"

#include <algorithm>
#include <future>
#include <set>
#include <thread>

#include "arch/x86/interpreter.hpp"
#include "base/error.hpp"
#include "base/signals.hpp"
#include "os/procfs.hpp"
#include "tracer/tracer.hpp"

namespace sprof {
namespace {

constexpr int kMostFreezes = 200;

std::span<uint8_t> counter_bytes(std::vector<uint64_t>& counters) {
  return {reinterpret_cast<uint8_t*>(counters.data()), counters.size() * sizeof(uint64_t)};
}

// Zeroing a counter between a thread's load and its store would be undone, and count all twice.
std::set<RuntimeAddress> counters_in_registers(const Freeze& freeze, const TargetMemory& memory,
                                               const std::vector<CountedObject>& objects) {
  const auto source = [&](RuntimeAddress at, std::span<uint8_t> out) {
    return memory.read_some(at, out);
  };
  std::set<RuntimeAddress> stores;
  for (const Thread* thread : freeze.threads()) {
    const std::optional<Registers> registers = thread->registers();
    if (!registers) continue;
    for (const RuntimeAddress at : stores_ahead(registers->dwarf(), source)) stores.insert(at);
  }
  std::set<RuntimeAddress> held;
  for (const CountedObject& object : objects) {
    for (const CountedObject::Function& function : object.functions) {
      const RuntimeAddress end = function.address + function.counters.size() * sizeof(uint64_t);
      for (auto at = stores.lower_bound(function.address); at != stores.lower_bound(end); ++at) {
        held.insert(*at - (*at - function.address) % sizeof(uint64_t));
      }
    }
  }
  return held;
}

// After an exec or a dlclose, other data may lie where the counters were.
void check_still_loaded(pid_t tid, const CodeMap& code) {
  const std::vector<Mapping> now = read_mappings(tid);
  for (const CodeMapping& mapping : code.mappings()) {
    const auto holds_it = [&](const Mapping& m) { return m.range.contains(mapping.range.start); };
    if (mapping.binary && std::none_of(now.begin(), now.end(), holds_it)) {
      throw Error("{} is no longer mapped; try again", mapping.binary->path());
    }
  }
}

uint8_t read_run_flags(const TargetMemory& memory, const CountedObject& object) {
  uint8_t flags = 0;
  if (!memory.read(object.run_flag, bytes_of(flags))) {
    throw Error("the counters for {} are no longer in memory; try again", object.path);
  }
  return flags;
}

void take_frozen(const TargetMemory& memory, const std::set<RuntimeAddress>& held,
                 std::vector<CountedObject>& objects, const std::function<void(size_t)>& save) {
  for (CountedObject& object : objects) {
    uint8_t flags = read_run_flags(memory, object);
    object.is_new_run = (flags & object.run_flag_bit) == 0;
    // Counters that are saved but cannot be zeroed would count twice, so try a write first.
    if (!memory.write(object.run_flag, bytes_of(flags))) {
      throw Error("its memory cannot be written: {}", errno_text(errno));
    }
  }
  for (size_t index = 0; index < objects.size(); ++index) {
    CountedObject& object = objects[index];
    std::vector<std::vector<uint64_t>> left;
    for (CountedObject::Function& function : object.functions) {
      if (!memory.read(function.address, counter_bytes(function.counters))) {
        throw Error("the counters for {} are no longer in memory; try again", object.path);
      }
      std::vector<uint64_t>& kept = left.emplace_back(function.counters.size());
      for (size_t number = 0; number < kept.size() && !held.empty(); ++number) {
        if (!held.contains(function.address + number * sizeof(uint64_t))) continue;
        std::swap(kept[number], function.counters[number]);
      }
    }
    save(index);
    auto flags = static_cast<uint8_t>(read_run_flags(memory, object) | object.run_flag_bit);
    bool is_zeroed = memory.write(object.run_flag, bytes_of(flags));
    for (size_t number = 0; number < left.size(); ++number) {
      is_zeroed &= memory.write(object.functions[number].address, counter_bytes(left[number]));
    }
    if (!is_zeroed) {
      throw Error("those for {} were saved but could not be zeroed, and may count twice",
                  object.path);
    }
  }
}

size_t freeze_and_take(Tracer& tracer, pid_t pid, const CodeMap& code, const TargetMemory& memory,
                       std::vector<CountedObject>& objects,
                       const std::function<void(size_t)>& save) {
  for (int attempt = 1;; ++attempt) {
    if (attempt > 1) std::this_thread::sleep_for(std::chrono::microseconds(200));
    const std::vector<Process*> processes = tracer.processes();
    const auto process = std::find_if(processes.begin(), processes.end(),
                                      [&](const Process* each) { return each->pid == pid; });
    if (process == processes.end()) throw Error("it has ended");
    const Freeze freeze(tracer, **process);
    if (freeze.threads().empty())
      throw Error("it has ended, or none of its threads can be stopped");
    const std::set<RuntimeAddress> held = counters_in_registers(freeze, memory, objects);
    if (!held.empty() && attempt < kMostFreezes) continue;
    check_still_loaded(freeze.threads().front()->tid, code);
    take_frozen(memory, held, objects, save);
    return held.size();
  }
}

}  // namespace

size_t take_counters(pid_t pid, const CodeMap& code, const TargetMemory& memory,
                     std::vector<CountedObject>& objects,
                     const std::function<void(size_t index)>& save) {
  // No signal may end us between saving the counters and zeroing them.
  mask_signals(SIG_BLOCK, {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP});

  const auto trace = [&] {
    EventLoop loop;
    Activity activity(loop);
    Notes notes;
    Tracer tracer(loop, activity, notes, false);
    if (const auto traced = tracer.trace_process(pid, Role::Named); !traced) {
      throw Error("{}", traced.failure().is_process_ended() ? "it has ended" : traced.reason());
    }
    const std::unique_ptr<Tracer, void (*)(Tracer*)> detacher(&tracer,
                                                              [](Tracer* t) { t->detach(); });
    return freeze_and_take(tracer, pid, code, memory, objects, save);
  };
  return std::async(std::launch::async, trace).get();
}

}  // namespace sprof
