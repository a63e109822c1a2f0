#pragma once

#include <optional>
#include <vector>

#include "arch/x86/abi.hpp"
#include "arch/x86/stub_data.hpp"
#include "base/address.hpp"

namespace sprof {

// Which of the target's instructions a place in the stubs stands for.
struct Origin {
  enum class Stage : uint8_t {
    Before,  // Neither it nor its probes have run, and the registers are the target's.
    Probed,  // Only its probes have run, and the registers are the target's.
    Inside,  // In the middle of our own code.
  };

  ElfAddress address;
  uint32_t offset = 0;  // Holds from here to the next Origin.
  uint16_t pushed = 0;  // Bytes that we have put on the stack.
  Stage stage = Stage::Inside;
};

// Why a stub ran an int3.
enum class StubRequest : uint8_t {
  CountArc,
  EmptyLog,
  LoaderChanged,
  SigtrapAction,
  Forking,
  Restricting,
  ChangingIdentity,
  LockingMemory,
  DiscardingPages,
  Exiting,
  CallingAllocator,  // In place of a function, the trap has the AllocatorCall.
};

struct StubTrap {
  uint32_t offset = 0;  // Just after the int3.
  StubRequest request = StubRequest::CountArc;
  ProbeId function = 0;
};

// Where one process has things.
struct StubPlacement {
  RuntimeAddress code;
  RuntimeAddress counters;
  RuntimeAddress control;
  LoadBias bias;
  bool counters_are_contended = false;
};

// The stubs and moved instructions of one module, before they have an address.
class StubCode {
 public:
  size_t size() const { return bytes_.size(); }

  // Empty if something is out of a 32-bit displacement's reach.
  std::optional<std::vector<uint8_t>> link(const StubPlacement& placement) const;

  Origin origin_at(uint32_t offset) const;
  uint32_t end_of_probe(uint32_t offset) const;  // From inside a probe that has saved registers.
  const StubTrap* trap_before(uint32_t offset) const;

 private:
  friend class StubAssembler;

  struct Fixup {
    enum class Base : uint8_t { Module, Counters, Control };
    uint64_t addend;
    uint32_t offset;
    Base base;
    uint8_t to_end;  // From the field to the end of its instruction; 0 for an absolute address.
  };

  Abi abi_ = Abi::X86_64;
  std::vector<uint8_t> bytes_;
  std::vector<Fixup> fixups_;
  std::vector<uint32_t> lock_prefixes_;
  std::vector<Origin> origins_;
  std::vector<StubTrap> traps_;
};

}  // namespace sprof
