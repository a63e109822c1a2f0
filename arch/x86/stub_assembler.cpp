#include "arch/x86/stub_assembler.hpp"

#include <cassert>
#include <cstring>

namespace sprof {
namespace {

// It does nothing, and holds the place of a lock prefix while only one thread can count.
constexpr uint8_t kDsPrefix = 0x3e;

unsigned saved_bytes(Abi abi) {
  return STUB_SKIPPED_STACK + STUB_SAVED_REGISTERS * word_size(abi);
}

Piece piece_for(StubRequest request) {
  switch (request) {
    case StubRequest::SigtrapAction: return Piece::NotifyOfSigtrapAction;
    case StubRequest::Forking: return Piece::NotifyOfFork;
    case StubRequest::Restricting: return Piece::NotifyOfRestriction;
    case StubRequest::DiscardingPages: return Piece::NotifyOfDiscard;
    default: return Piece::Notify;
  }
}

}  // namespace

void StubAssembler::mark(ElfAddress address, Origin::Stage stage) {
  auto& origins = code_.origins_;
  if (!origins.empty() && origins.back().offset == offset()) {
    // With no probe between them, Before says more than Probed.
    if (origins.back().stage == Origin::Stage::Before && origins.back().address == address) return;
    origins.pop_back();
  }
  origins.push_back({address, offset(), 0, stage});
}

void StubAssembler::count_call(ProbeId function, bool is_timed) {
  piece(Piece::Save);
  piece(Piece::LoadReturnAddress);
  piece(Piece::KeepFlags);
  if (is_timed) piece(Piece::KeepThreadPointer);
  piece(is_timed ? Piece::RecallOwner : Piece::LoadOwner);
  piece(Piece::CountArc, function, StubRequest::CountArc);
  if (is_timed) {
    piece(Piece::RecallThreadPointer);
    piece(Piece::LogEvent, LogEvent::tag_of(EventKind::Enter, function));
  }
  piece(Piece::Restore);
}

void StubAssembler::log_exit(ProbeId function) {
  piece(Piece::Save);
  piece(Piece::LoadReturnAddress);
  piece(Piece::KeepFlags);
  log(EventKind::Exit, function);
}

void StubAssembler::save_and_load_target(const Instruction& transfer,
                                         std::span<const uint8_t> bytes) {
  const auto load =
      reencode_operand(code_.abi_, bytes, OperandUse::LoadIntoDx, saved_bytes(code_.abi_));
  assert(load);
  piece(Piece::Save);
  append(load->bytes, load->rip_offset, transfer.target);
  piece(Piece::KeepFlags);
}

void StubAssembler::count_target(ProbeId site, const Instruction& transfer,
                                 std::span<const uint8_t> bytes) {
  save_and_load_target(transfer, bytes);
  piece(Piece::LoadOwner);
  piece(Piece::CountArc, site, StubRequest::CountArc);
  piece(Piece::Restore);
}

void StubAssembler::log_indirect_jump(ProbeId function, const Instruction& jump,
                                      std::span<const uint8_t> bytes) {
  save_and_load_target(jump, bytes);
  log(EventKind::IndirectJump, function);
}

void StubAssembler::log_catch() {
  piece(Piece::Save);
  piece(Piece::LoadCallerSp);
  piece(Piece::KeepFlags);
  log(EventKind::Unwind, 0);
}

void StubAssembler::log_longjmp() {
  piece(Piece::Save);
  piece(Piece::KeepFlags);
  piece(Piece::LoadJumpBufferSp);
  log(EventKind::Unwind, 0);
}

void StubAssembler::log(EventKind kind, ProbeId function) {
  piece(Piece::LoadThreadPointer);
  piece(Piece::LogEvent, LogEvent::tag_of(kind, function));
  piece(Piece::Restore);
}

void StubAssembler::notify(StubRequest request) {
  piece(Piece::Save);
  piece(Piece::KeepFlags);
  piece(piece_for(request), 0, request);
  piece(Piece::Restore);
}

void StubAssembler::sample_allocator_call(AllocatorCall call) {
  const auto index = static_cast<uint8_t>(call);
  piece(Piece::Save);
  piece(Piece::KeepFlags);
  piece(static_cast<Piece>(static_cast<uint8_t>(Piece::FirstAllocatorCall) + index), index,
        StubRequest::CallingAllocator);
  piece(Piece::Restore);
}

void StubAssembler::increment(uint32_t counter, bool flags_are_live) {
  const uint64_t place = uint64_t{counter} * sizeof(uint64_t);
  if (flags_are_live) piece(Piece::SaveFlagsOnly);
  code_.lock_prefixes_.push_back(offset());
  if (is_wide()) {
    raw({kDsPrefix, 0x48, 0xff, 0x05});  // inc qword [rip+N]
    address_field(Base::Counters, place, 4);
  } else {
    raw({kDsPrefix, 0xff, 0x05});  // inc dword [N]
    address_field(Base::Counters, place, 0);
    raw({0x75, 7, 0xf0, 0xff, 0x05});  // jnz past; lock inc dword [N+4]
    address_field(Base::Counters, place + 4, 0);
  }
  if (flags_are_live) piece(Piece::RestoreFlagsOnly);
}

void StubAssembler::copy(const Instruction& instruction, std::span<const uint8_t> bytes) {
  append(bytes.first(instruction.length), instruction.rip_offset, instruction.target);
}

void StubAssembler::push_return_address(const Instruction& call) {
  const auto word = static_cast<int>(word_size(code_.abi_));
  // A real call keeps the processor's return predictor in step, so that only the callee's return
  // is mispredicted. A call to the very next byte does not count as one, and has no return either.
  if (call.flow == Flow::Call && call.target == call.end()) {
    raw({0xe8, 0, 0, 0, 0});
  } else {
    raw({0xe8, 1, 0, 0, 0, 0x90});
  }
  move_stack(offset(), word);
  if (!is_wide()) {
    raw({0xc7, 0x04, 0x24});  // mov dword [esp], N
    address_field(Base::Module, call.end().value, 0);
    return;
  }
  raw({0x50});  // push rax
  move_stack(offset(), word);
  raw({0x48, 0x8d, 0x05});  // lea rax, [rip+N]
  address_field(Base::Module, call.end().value, 4);
  raw({0x48, 0x89, 0x44, 0x24, 0x08, 0x58});  // mov [rsp+8], rax; pop rax
  move_stack(offset(), -word);
}

void StubAssembler::jump_as_called(const Instruction& call, std::span<const uint8_t> bytes) {
  const auto jump =
      reencode_operand(code_.abi_, bytes, OperandUse::JumpThere, word_size(code_.abi_));
  assert(jump);
  append(jump->bytes, jump->rip_offset, call.target);
}

bool StubAssembler::can_reuse_operand(Abi abi, std::span<const uint8_t> bytes) {
  return reencode_operand(abi, bytes, OperandUse::JumpThere, word_size(abi)) &&
         reencode_operand(abi, bytes, OperandUse::LoadIntoDx, saved_bytes(abi));
}

void StubAssembler::load_address(uint8_t register_number, ElfAddress address) {
  raw({static_cast<uint8_t>(0xb8 + register_number)});
  address_field(Base::Module, address.value, 0);
}

StubAssembler::Link StubAssembler::jump() {
  raw({kJumpOpcode, 0, 0, 0, 0});
  return {offset() - 4};
}

StubAssembler::Link StubAssembler::branch(const Instruction& original,
                                          std::span<const uint8_t> bytes, bool when_taken) {
  const bool is_loop_or_jcxz = (original.opcode & 0xf0) == 0xe0;
  if (!is_loop_or_jcxz) {
    const auto condition = static_cast<uint8_t>((original.opcode & 0x0f) ^ (when_taken ? 0 : 1));
    raw({0x0f, static_cast<uint8_t>(0x80 | condition), 0, 0, 0, 0});
    return {offset() - 4};
  }
  // These have neither a long form nor an opposite, so they hop over a jump.
  append(bytes.first(original.length - 1U), 0, {});
  if (when_taken) raw({kShortJumpSize, kShortJumpOpcode});
  raw({kJumpSize});
  return jump();
}

void StubAssembler::raw(std::initializer_list<uint8_t> bytes) {
  append({bytes.begin(), bytes.size()}, 0, {});
}

void StubAssembler::bind(Link link, uint32_t offset) {
  store(link.field, offset - (link.field + 4));
}

void StubAssembler::bind(Link link, ElfAddress original) {
  code_.fixups_.push_back({original.value, link.field, Base::Module, 4});
}

void StubAssembler::piece(Piece piece, uint32_t tag, StubRequest request) {
  const StubTemplate& source = StubTemplate::of(code_.abi_, piece);
  const uint32_t start = offset();
  append(source.bytes, 0, {});
  for (const StubTemplate::Hole hole : source.holes) {
    const uint32_t field = start + hole.offset;
    if (hole.placeholder == HOLE_CONTROL) code_.fixups_.push_back({0, field, Base::Control, 0});
    store(field, hole.placeholder == HOLE_SEED ? tag * 0x85ebca6bU : tag);
  }
  for (const auto move : source.stack_moves) move_stack(start + move.offset, move.pushed);
  if (source.after_trap != 0) code_.traps_.push_back({start + source.after_trap, request, tag});
}

void StubAssembler::append(std::span<const uint8_t> bytes, uint8_t rip_offset, ElfAddress target) {
  if (rip_offset != 0) {
    const auto to_end = static_cast<uint8_t>(bytes.size() - rip_offset);
    code_.fixups_.push_back({target.value, offset() + rip_offset, Base::Module, to_end});
  }
  code_.bytes_.insert(code_.bytes_.end(), bytes.begin(), bytes.end());
}

void StubAssembler::address_field(Base base, uint64_t addend, uint8_t to_end) {
  code_.fixups_.push_back({addend, offset(), base, to_end});
  raw({0, 0, 0, 0});
}

void StubAssembler::move_stack(uint32_t offset, int pushed) {
  const Origin last = code_.origins_.back();
  code_.origins_.push_back({last.address, offset, static_cast<uint16_t>(last.pushed + pushed)});
}

void StubAssembler::store(uint32_t offset, uint32_t value) {
  std::memcpy(&code_.bytes_[offset], &value, sizeof value);
}

}  // namespace sprof
