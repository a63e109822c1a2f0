#include "probes/runtime/patch_set.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "arch/x86/stub_registers.hpp"
#include "base/unicode.hpp"

namespace sprof {

void PatchSet::inherit(const PatchSet& parent, const Process& child) {
  patches_ = parent.patches_;
  journal_ = parent.journal_;
  // Its memory may have been copied before that.
  if (parent.has_rearmed_ && child.is_recorded()) rearm_one_shots();
}

InstalledPatch* PatchSet::with_stub(RuntimeAddress pc) {
  const auto found = std::find_if(patches_.begin(), patches_.end(),
                                  [&](const InstalledPatch& each) { return each.is_in_stubs(pc); });
  return found != patches_.end() ? &*found : nullptr;
}

InstalledPatch* PatchSet::with_code(RuntimeAddress pc) {
  const auto found =
      std::find_if(patches_.begin(), patches_.end(),
                   [&](const InstalledPatch& each) { return each.code.contains(pc); });
  return found != patches_.end() ? &*found : nullptr;
}

Result<InstalledPatch> PatchSet::prepare(TargetMapper& mapper, const LoadedCode& code) {
  InstalledPatch installed{context_.catalog.module_for(code),
                           code.bias.to_runtime(code.binary->code_span())};
  const ModulePatch& patch = installed.module->patch;
  installed.placement = {{}, {}, memory_.control(), code.bias, is_contended_};
  if (!patch.moved.empty()) {
    const uint64_t stub_bytes = whole_pages(patch.stubs.size());
    const uint64_t counter_bytes = patch.counter_count * sizeof(uint64_t);
    const auto arena =
        mapper.map_code(stub_bytes + counter_bytes, code.bias.to_runtime(code.binary->span()));
    if (!arena) return arena.failure();
    installed.arena = *arena;
    installed.stubs = {arena->start, arena->start + patch.stubs.size()};
    installed.placement.code = arena->start;
    installed.placement.counters = arena->start + stub_bytes;
    if (counter_bytes != 0) {
      const auto region = mapper.map_shared(counter_bytes, installed.placement.counters);
      if (!region) return region.failure();
      installed.counters = std::make_shared<CounterBlock>(
          CounterBlock{*region, std::vector<uint64_t>(patch.counter_count)});
    }
    const auto stubs = patch.stubs.link(installed.placement);
    if (!stubs) return Failure("its data is too far from its code");
    if (!memory().write(arena->start, *stubs)) return Failure("its memory cannot be written");
  }
  installed.bytes = std::make_shared<std::vector<BytePatch>>(
      patch.bytes_to_install(*code.binary, code.bias.to_elf(installed.stubs.start)));
  if (!PatchJournal::is_pristine(memory(), code.bias, *installed.bytes) ||
      !PatchJournal::is_pristine(memory(), code.bias, *patch.one_shots)) {
    return Failure("its code in memory differs from the file, as after another tool's probes");
  }
  return installed;
}

Result<> PatchSet::install(InstalledPatch prepared, const std::vector<Thread*>& threads) {
  InstalledPatch& installed = patches_.emplace_back(std::move(prepared));
  const LoadBias bias = installed.placement.bias;
  journal_.enter(bias, installed.bytes);
  journal_.enter(bias, installed.module->patch.one_shots);
  if (!journal_.write(memory(), bias, *installed.bytes)) {
    return Failure("the code of {} could not be written",
                   displayable(installed.module->binary->path()));
  }
  keep_resumable(installed, threads);
  arm_one_shots(installed);
  if (!memory().has_lost_a_write()) context_.catalog.note_installed(*installed.module);
  return {};
}

// A thread that was about to run, or will return to, an instruction that now lies under a jump.
void PatchSet::keep_resumable(InstalledPatch& installed, const std::vector<Thread*>& threads) {
  constexpr size_t kDeepestSignalFrame = 256 << 10;
  const ModulePatch& patch = installed.module->patch;
  if (patch.overwrites.empty()) return;
  const LoadBias bias = installed.placement.bias;
  std::vector<uint8_t> stack(kDeepestSignalFrame);
  for (Thread* thread : threads) {
    auto registers = thread->registers();
    if (!registers) continue;
    const MovedInstruction* moved = patch.moved_at(bias.to_elf(registers->pc()));
    if (moved != nullptr && !moved->is_patch_site) {
      registers->set_pc(installed.stubs.start + moved->before);
      thread->set_registers(*registers);
    }
    // Only a signal frame can hold such an address. A false alarm merely costs a breakpoint.
    const unsigned word = word_size(registers->abi());
    const size_t size =
        memory().read_some(RuntimeAddress(registers->sp().value / word * word), stack);
    for (size_t offset = 0; offset + word <= size; offset += word) {
      RuntimeAddress saved;
      std::memcpy(&saved.value, &stack[offset], word);
      if (!installed.code.contains(saved) || installed.is_resumable(bias.to_elf(saved))) continue;
      if (patch.moved_at(bias.to_elf(saved)) == nullptr) continue;
      if (is_saved_by_signal(registers->abi(), std::span(stack).first(size), offset)) {
        convert_to_breakpoint(installed, patch.overwrite_at(bias.to_elf(saved))->site);
      }
    }
  }
}

void PatchSet::convert_to_breakpoint(InstalledPatch& installed, uint32_t site) {
  if (!installed.trapping_sites.insert(site).second) return;
  const ProbedModule& module = *installed.module;
  journal_.write(memory(), installed.placement.bias,
                 module.patch.bytes_as_breakpoint(*module.binary, site));
}

void PatchSet::arm_one_shots(const InstalledPatch& installed) {
  journal_.write(memory(), installed.placement.bias, installed.pending_one_shots());
}

void PatchSet::disarm_one_shot(const InstalledPatch& installed, const BytePatch& one_shot) {
  journal_.write(memory(), installed.placement.bias,
                 std::array{BytePatch{one_shot.address, kInt3, one_shot.original}});
}

void PatchSet::rearm_one_shots() {
  has_rearmed_ = true;
  for (const InstalledPatch& installed : patches_) arm_one_shots(installed);
}

void PatchSet::expect_contention() {
  if (is_contended_) return;
  set_contended(true);
  // Each change rewrites all stubs, so a program that keeps forking must not flip them for ever.
  contended_until_ = now() + shortest_contention_;
  shortest_contention_ *= 2;
}

void PatchSet::note_single_thread() {
  // A fork holds the same counters. With proc_mem.force_override=never, a write needs a stop.
  const auto can_unlock = [&](const InstalledPatch& installed) {
    return !installed.counters || (installed.counters.use_count() == 1 &&
                                   memory().is_writable_while_running(installed.stubs.start));
  };
  if (now() >= contended_until_ && std::ranges::all_of(patches_, can_unlock)) {
    set_contended(false);
  }
}

// Rewriting is safe under running threads: it changes only one-byte prefixes.
void PatchSet::set_contended(bool is_contended) {
  is_contended_ = is_contended;
  for (InstalledPatch& installed : patches_) {
    if (!installed.counters) continue;
    if (std::exchange(installed.placement.counters_are_contended, is_contended) != is_contended) {
      memory().write(installed.stubs.start,
                     *installed.module->patch.stubs.link(installed.placement));
    }
  }
}

void PatchSet::collect_counters() {
  for (const InstalledPatch& installed : patches_) {
    if (!installed.counters) continue;
    auto* counters = installed.counters->region->at<uint64_t>(0);
    std::vector<uint64_t>& taken = installed.counters->taken;
    for (size_t index = 0; index < taken.size(); ++index) {
      const uint64_t count = std::atomic_ref(counters[index]).load(std::memory_order_relaxed);
      const uint64_t added = count - std::exchange(taken[index], count);
      if (context_.catalog.is_recording) installed.module->counters[index] += added;
    }
  }
}

// A program may copy its text into huge pages, or make it unexecutable for a while. The module then
// drops out of the mappings, but our patches live on.
void PatchSet::keep_remapped(CodeLayout& code) const {
  for (const InstalledPatch& installed : patches_) {
    const LoadBias bias = installed.placement.bias;
    if (code.has(installed.module->id, bias) || !installed.is_still_in(memory())) continue;
    code.overwrite({installed.code, installed.module->id, bias, installed.module->binary});
  }
}

void PatchSet::drop_unloaded(TargetMapper& mapper, pid_t pid, const CodeLayout& code) {
  patches_.remove_if([&](const InstalledPatch& installed) {
    const LoadBias bias = installed.placement.bias;
    if (code.has(installed.module->id, bias)) return false;
    journal_.forget(bias, installed.bytes);
    journal_.forget(bias, installed.module->patch.one_shots);
    context_.retired(pid, installed);
    if (installed.arena.size() != 0) mapper.unmap(installed.arena);
    return true;
  });
}

bool PatchSet::restore_code(Thread* caller) {
  return journal_.undo_all(memory()) || caller == nullptr || reload_patched_pages(*caller);
}

// The last resort, for memory that we cannot write.
bool PatchSet::reload_patched_pages(Thread& caller) {
  TargetMapper mapper = memory_.mapper(caller);
  bool is_clean = true;
  for (const InstalledPatch& installed : patches_) {
    std::set<uint64_t> pages;
    for (const BytePatches& patches : {installed.bytes, installed.module->patch.one_shots}) {
      for (const BytePatch& patch : *patches) {
        pages.insert(page_start(installed.placement.bias.to_runtime(patch.address).value));
      }
    }
    for (const uint64_t page : pages) {
      is_clean &= !installed.module->binary->has_text_relocations() &&
                  mapper.reload_from_file(RuntimeAddress(page));
    }
    // The file may be a copy that the program has made of its code, patches and all.
    is_clean &= memory().is_refused() ||
                PatchJournal::is_pristine(memory(), installed.placement.bias, *installed.bytes);
  }
  return is_clean;
}

}  // namespace sprof
