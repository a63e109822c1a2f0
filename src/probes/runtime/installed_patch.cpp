#include "probes/runtime/installed_patch.hpp"

#include "arch/x86/stub_registers.hpp"

namespace sprof {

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
    if (byte != patch.patched && byte != patch.original && byte != kInt3) return false;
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
