#include "probes/runtime/installed_patch.hpp"

#include <cstring>

namespace sprof {
namespace {

// Unwind rules may need a register that the stub has borrowed: i386 realigns its stack through ECX.
void restore_saved_registers(Snapshot& snapshot, unsigned pushed) {
  DwarfRegisters& registers = snapshot.registers;
  const Abi abi = registers.abi;
  const unsigned word = word_size(abi);
  const auto ax_bx_cx_dx_si =
      abi == Abi::X86_64 ? std::array{0U, 3U, 2U, 1U, 4U} : std::array{0U, 3U, 1U, 2U, 6U};
  unsigned depth = STUB_SKIPPED_STACK;
  for (const unsigned number : ax_bx_cx_dx_si) {
    depth += word;
    if (depth > pushed || pushed > snapshot.stack.size()) break;
    uint64_t value = 0;
    std::memcpy(&value, &snapshot.stack[pushed - depth], word);
    registers.set(number, value);
  }
  registers.set(DwarfRegisters::sp_number(abi), registers.sp().value + pushed);
  snapshot.stack = snapshot.stack.subspan(std::min<size_t>(pushed, snapshot.stack.size()));
}

}  // namespace

std::vector<BytePatch> InstalledPatch::pending_one_shots() const {
  std::vector<BytePatch> pending;
  for (size_t index = 0; index < module->one_shots_hit.size(); ++index) {
    if (!module->one_shots_hit[index]) pending.push_back((*module->patch.one_shots)[index]);
  }
  return pending;
}

bool InstalledPatch::is_still_in(const TargetMemory& memory) const {
  constexpr size_t kSamples = 32;
  const std::vector<BytePatch>& patches = bytes->empty() ? *module->patch.one_shots : *bytes;
  bool has_ours = bytes->empty();  // One-shot breakpoints may be gone here, yet not everywhere.
  for (const BytePatch& patch : std::span(patches).first(std::min(kSamples, patches.size()))) {
    uint8_t byte = 0;
    if (!memory.read(placement.bias.to_runtime(patch.address), bytes_of(byte))) return false;
    if (byte != patch.planted && byte != patch.original && byte != kInt3) return false;
    has_ours |= byte != patch.original;
  }
  return has_ours;
}

std::optional<RuntimeAddress> InstalledPatch::end_of_long_stretch(RuntimeAddress pc) const {
  const auto offset = static_cast<uint32_t>(pc - stubs.start);
  const Origin origin = origin_of(pc);
  if (origin.pushed >= STUB_SKIPPED_STACK) {
    return stubs.start + module->patch.stubs.end_of_probe(offset);
  }
  const MovedInstruction* moved = module->patch.moved_at(origin.address);
  if (moved == nullptr || !moved->may_repeat || moved->probed != offset) return std::nullopt;
  return pc + moved->length;
}

bool InstalledPatch::has_just_trapped(RuntimeAddress pc) const {
  const ElfAddress address = placement.bias.to_elf(pc - 1);
  if (const MovedInstruction* moved = breakpoint_at(address)) return moved->owns_next_byte;
  if (module->patch.one_shot_at(address) == nullptr) return false;
  const Binary& binary = *module->binary;
  const auto instruction =
      decode_instruction(abi_of_word_size(binary.word_size()), address, binary.bytes_at(address));
  return instruction && instruction->length > 1;
}

bool InstalledPatch::translate(Snapshot& snapshot) const {
  DwarfRegisters& registers = snapshot.registers;
  const Abi abi = registers.abi;
  RuntimeAddress pc = registers.pc();
  bool has_trapped = false;
  if (is_in_stubs(pc)) {
    const Origin origin = origin_of(pc);
    has_trapped = request_at(pc) != nullptr;
    pc = placement.bias.to_runtime(origin.address);
    restore_saved_registers(snapshot, origin.pushed);
  } else if (const auto site = site_of_trampoline(pc)) {
    pc = *site;
  } else if (has_just_trapped(pc)) {
    has_trapped = true;
    pc = pc - 1;
  }
  registers.set(DwarfRegisters::pc_number(abi), pc.value);
  return has_trapped;
}

}  // namespace sprof
