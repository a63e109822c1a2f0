#pragma once

#include <initializer_list>
#include <span>

#include "arch/x86/allocator_call.hpp"
#include "arch/x86/instruction.hpp"
#include "arch/x86/stub_code.hpp"
#include "arch/x86/stub_template.hpp"

namespace sprof {

// Writes probes, and copies of the target's instructions that do what the originals did. Every
// probe preserves all registers and the red zone; every call pushes its original return address.
class StubAssembler {
 public:
  // A jump whose destination is given later.
  struct Link {
    uint32_t field;
  };

  explicit StubAssembler(Abi abi) { code_.abi_ = abi; }

  uint32_t offset() const { return static_cast<uint32_t>(code_.bytes_.size()); }
  StubCode finish() { return std::move(code_); }

  // What follows stands for this instruction.
  void mark(ElfAddress address, Origin::Stage stage);

  void count_call(ProbeId function, bool is_timed);
  // Counts where an indirect call or jump goes, as an arc from `site` to that address.
  void count_target(ProbeId site, const Instruction& transfer, std::span<const uint8_t> bytes);
  void log_exit(ProbeId function);
  void log_indirect_jump(ProbeId function, const Instruction& jump, std::span<const uint8_t> bytes);
  void log_catch();
  void log_longjmp();
  void notify(StubRequest request);
  void sample_allocator_call(AllocatorCall call);
  void increment(uint32_t counter, bool flags_are_live);

  void copy(const Instruction& instruction, std::span<const uint8_t> bytes);
  void push_return_address(const Instruction& call);
  void jump_as_called(const Instruction& call, std::span<const uint8_t> bytes);
  void load_address(uint8_t register_number, ElfAddress address);  // i386 only.
  Link jump();
  Link branch(const Instruction& original, std::span<const uint8_t> bytes, bool when_taken);
  void raw(std::initializer_list<uint8_t> bytes);

  void bind(Link link, uint32_t offset);
  void bind(Link link, ElfAddress original);

  // Whether count_target, log_indirect_jump and jump_as_called can express this instruction's
  // operand.
  static bool can_reuse_operand(Abi abi, std::span<const uint8_t> bytes);

 private:
  using Base = StubCode::Fixup::Base;

  void piece(Piece piece, uint32_t tag = 0, StubRequest request = StubRequest::EmptyLog);
  void save_and_load_target(const Instruction& transfer, std::span<const uint8_t> bytes);
  void log(EventKind kind, ProbeId function);
  void append(std::span<const uint8_t> bytes, uint8_t rip_offset, ElfAddress target);
  void address_field(Base base, uint64_t addend, uint8_t to_end);
  void move_stack(uint32_t offset, int pushed);
  void store(uint32_t offset, uint32_t value);
  bool is_wide() const { return code_.abi_ == Abi::X86_64; }

  StubCode code_;
};

}  // namespace sprof
