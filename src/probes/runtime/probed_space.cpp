#include "probes/runtime/probed_space.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

bool is_loaded(const std::vector<LoadedCode>& code, ModuleId module, LoadBias bias) {
  return std::any_of(code.begin(), code.end(), [&](const LoadedCode& each) {
    return each.module == module && each.bias == bias;
  });
}

}  // namespace

ProbedSpace::ProbedSpace(ProbeContext& context, std::shared_ptr<AddressSpace> space)
    : context_(context), space_(std::move(space)) {}

ProbedSpace::ProbedSpace(const ProbedSpace& parent, Thread& forked_child)
    : context_(parent.context_),
      space_(forked_child.process->space),
      code_(parent.code_),
      settled_(parent.settled_),
      patches_(parent.patches_),
      journal_(parent.journal_),
      mapped_(parent.mapped_),
      control_(parent.control_),
      watchdog_(parent.watchdog_),
      arc_tables_(parent.arc_tables_),
      must_stay_mapped_(parent.must_stay_mapped_) {
  // Its memory may have been copied before that.
  if (parent.has_rearmed_ && forked_child.process->is_followed) rearm_one_shots();
  if (!watchdog_) return;
  write_control(offsetof(StubControl, salt), static_cast<uint32_t>(forked_child.tid));
  if (!parent.logs_) return;
  write_control(offsetof(StubControl, threads), StubControl().threads);
  start_logs(parent.logs_->pool(), forked_child.process->abi);
}

bool ProbedSpace::is_settled_for(const LoadedCode& code) const {
  return settled_.contains({code.module, code.bias.value});
}

// A program may copy its text into huge pages, or make it unexecutable for a while. The module then
// drops out of the mappings, but our patches live on.
void ProbedSpace::keep_remapped(std::vector<LoadedCode>& code) const {
  for (const InstalledPatch& installed : patches_) {
    const LoadBias bias = installed.placement.bias;
    if (is_loaded(code, installed.module->id, bias) || !installed.is_still_in(memory())) continue;
    std::erase_if(code,
                  [&](const LoadedCode& each) { return each.range.overlaps(installed.code); });
    const auto after = std::partition_point(code.begin(), code.end(), [&](const LoadedCode& each) {
      return each.range.start < installed.code.start;
    });
    code.insert(after, {installed.code, installed.module->id, bias, installed.module->binary});
  }
}

std::optional<std::string> ProbedSpace::update(Process& process, std::vector<LoadedCode> code) {
  keep_remapped(code);
  const auto has_gone = [&](const LoadedCode& old) {
    return !is_loaded(code, old.module, old.bias);
  };
  const bool has_unloaded = std::any_of(code_.begin(), code_.end(), has_gone) ||
                            std::any_of(settled_.begin(), settled_.end(), [&](const auto& each) {
                              return !is_loaded(code, each.first, {each.second});
                            });
  // Forks that load different libraries would disagree about whose address a call site is.
  const bool needs_own_arc_table =
      code.size() != code_.size() && !arc_tables_.empty() && arc_tables_.back().use_count() > 1;
  if (has_unloaded || needs_own_arc_table) collect();
  // Planning takes a while, and the target need not be frozen for it.
  const bool has_new = std::count_if(code.begin(), code.end(), [&](const LoadedCode& each) {
                         return !is_settled_for(each) && context_.catalog.module_for(each);
                       }) != 0;
  code_ = std::move(code);
  if (!has_new && !has_unloaded && !needs_own_arc_table) return std::nullopt;

  is_updating_ = true;
  const Freeze freeze(context_.tracer, process);
  is_updating_ = false;
  const std::vector<Thread*> threads = freeze.threads();
  if (threads.empty()) return "none of its threads can be stopped";
  Thread& thread = *threads.front();
  if (const Obstacle obstacle = is_untouched() ? obstacle_to_starting(thread) : std::nullopt) {
    return "cannot plant probes: " + *obstacle;
  }
  // Until the loader's hook is in, libraries can come and go unseen.
  if (is_untouched()) code_ = context_.read_code(process.pid, thread.tid);
  is_contended_ |= process.threads.size() > 1;
  if (!watchdog_) {
    context_.sigtrap.learn(thread);
    if (context_.catalog.settings.has_timing() && !context_.catalog.costs.contains(process.abi)) {
      if (const auto costs = calibrate_probes(context_.tracer, thread, context_.calibration_runs)) {
        context_.catalog.costs[process.abi] = *costs;
      }
      context_.sigtrap.after_our_step(thread);
    }
  }
  if (needs_own_arc_table) take_own_arc_table(thread, threads);
  std::list<InstalledPatch> ready;
  std::optional<std::string> failure;
  {
    TargetMapper mapper(context_.tracer, thread, mapped_);
    drop_unloaded(mapper, process.pid, code_);
    for (const LoadedCode& each : code_) {
      if (!settled_.emplace(each.module, each.bias.value).second) continue;
      const auto module = context_.catalog.module_for(each);
      if (!module) continue;
      auto reason = module->patch.moved.empty() ? std::nullopt : set_up(mapper, thread);
      if (!reason) reason = prepare(mapper, each, ready);
      if (reason && (module->is_wanted || !failure)) {
        failure = fmt::format("cannot probe {}: {}", displayable(each.binary->path()), *reason);
      }
    }
  }
  // Only now do the threads have their own registers again.
  while (!ready.empty()) {
    patches_.splice(patches_.end(), ready, ready.begin());
    activate(patches_.back(), threads);
  }
  publish_patched_ranges();
  return failure;
}

std::optional<std::string> ProbedSpace::set_up(TargetMapper& mapper, Thread& thread) {
  if (watchdog_) return std::nullopt;
  const ProbeSettings& settings = context_.catalog.settings;
  const bool counts_calls = !settings.patterns.empty();
  const size_t table_bytes = counts_calls ? ArcTable::bytes_for(ArcTable::kFirstSlots) : 0;
  const auto control = mapper.map_read_only(sizeof(StubControl));
  const auto shared = control ? mapper.map_shared(Watchdog::kSize + table_bytes) : nullptr;
  const auto chunk =
      shared && settings.has_timing() ? mapper.map_shared(LogPool().next_chunk_size()) : nullptr;
  if (!shared || (settings.has_timing() && !chunk)) return mapper.failure();
  if (chunk && !context_.catalog.costs.contains(thread.process->abi)) {
    return "a trial of the probes failed in it: it cannot read the time-stamp counter, or was not "
           "dumpable for a moment";
  }
  control_ = control->start;
  auto watchdog = std::make_shared<Watchdog>(shared);
  StubControl initial{.watchdog = watchdog->remote().value};
  if (counts_calls) {
    arc_tables_.push_back(
        std::make_shared<ArcTable>(shared, Watchdog::kSize, ArcTable::kFirstSlots));
    initial.arc_table = arc_tables_.back()->remote().value;
  }
  if (!memory().write(control_, bytes_of(initial))) return "its memory cannot be written";
  watchdog_ = std::move(watchdog);
  if (chunk) {
    LogPool pool;
    pool.add(chunk);
    start_logs(std::move(pool), thread.process->abi);
  }
  return std::nullopt;
}

bool ProbedSpace::add_arc_table(TargetMapper& mapper, uint32_t slots) {
  auto region = mapper.map_shared(ArcTable::bytes_for(slots));
  if (!region) return false;
  arc_tables_.push_back(std::make_shared<ArcTable>(std::move(region), 0, slots));
  write_control(offsetof(StubControl, arc_table), arc_tables_.back()->remote().value);
  return true;
}

void ProbedSpace::take_own_arc_table(Thread& caller, const std::vector<Thread*>& threads) {
  // A thread whose trap we are handling is not in the middle of counting.
  bool is_vacated = true;
  for (Thread* thread : threads) is_vacated &= thread->is_in_callback || step_out(*thread, true);
  TargetMapper mapper(context_.tracer, caller, mapped_);
  if (!add_arc_table(mapper, ArcTable::kFirstSlots)) return;
  collect();
  for (; arc_tables_.size() > 1; arc_tables_.erase(arc_tables_.begin())) {
    // The very first table starts no mapping: it lies behind the watchdog, which must stay.
    const auto own = std::find_if(mapped_.begin(), mapped_.end(), [&](RuntimeRange range) {
      return range.start == arc_tables_.front()->remote();
    });
    if (is_vacated && own != mapped_.end()) mapper.unmap(*own);
  }
}

void ProbedSpace::start_logs(LogPool pool, Abi abi) {
  logs_ = std::make_unique<EventLogs>(
      memory(), control_, std::move(pool), context_.catalog.costs.at(abi),
      [this](ProbeId function, RuntimeAddress address) { return is_inside(function, address); },
      [this] { return context_.catalog.functions.size(); });
}

// Maps and writes the stubs. Nothing leads to them yet.
std::optional<std::string> ProbedSpace::prepare(TargetMapper& mapper, const LoadedCode& code,
                                                std::list<InstalledPatch>& ready) {
  InstalledPatch installed{context_.catalog.module_for(code),
                           code.bias.to_runtime(code.binary->code_span())};
  const ModulePatch& patch = installed.module->patch;
  installed.placement = {{}, {}, control_, code.bias, is_contended_};
  if (!patch.moved.empty()) {
    const uint64_t stub_bytes = whole_pages(patch.stubs.size());
    const uint64_t counter_bytes = patch.counter_count * sizeof(uint64_t);
    const auto arena =
        mapper.map_code(stub_bytes + counter_bytes, code.bias.to_runtime(code.binary->span()));
    if (!arena) return mapper.failure();
    installed.arena = *arena;
    installed.stubs = {arena->start, arena->start + patch.stubs.size()};
    installed.placement.code = arena->start;
    installed.placement.counters = arena->start + stub_bytes;
    if (counter_bytes != 0) {
      auto region = mapper.map_shared(counter_bytes, installed.placement.counters);
      if (!region) return mapper.failure();
      installed.counters = std::make_shared<CounterBlock>(
          CounterBlock{std::move(region), std::vector<uint64_t>(patch.counter_count)});
    }
    const auto stubs = patch.stubs.link(installed.placement);
    if (!stubs) return "its data is too far from its code";
    if (!memory().write(arena->start, *stubs)) return "its memory cannot be written";
  }
  installed.bytes = std::make_shared<std::vector<BytePatch>>(
      patch.bytes_to_install(*code.binary, code.bias.to_elf(installed.stubs.start)));
  if (!PatchJournal::is_pristine(memory(), code.bias, *installed.bytes) ||
      !PatchJournal::is_pristine(memory(), code.bias, *patch.one_shots)) {
    return "its code in memory differs from the file, as after another tool's probes";
  }
  ready.push_back(std::move(installed));
  return std::nullopt;
}

void ProbedSpace::activate(InstalledPatch& installed, const std::vector<Thread*>& threads) {
  const LoadBias bias = installed.placement.bias;
  journal_.enter(bias, installed.bytes);
  journal_.enter(bias, installed.module->patch.one_shots);
  if (!journal_.write(memory(), bias, *installed.bytes)) {
    return give_up(fmt::format("the code of {} could not be written",
                               displayable(installed.module->binary->path())));
  }
  keep_resumable(installed, threads);
  arm_one_shots(installed);
  if (!memory().has_lost_a_write()) context_.catalog.note_installed(*installed.module);
}

void ProbedSpace::arm_one_shots(const InstalledPatch& installed) {
  journal_.write(memory(), installed.placement.bias, installed.pending_one_shots());
}

void ProbedSpace::rearm_one_shots() {
  has_rearmed_ = true;
  for (const InstalledPatch& installed : patches_) arm_one_shots(installed);
}

// Rewriting is safe under running threads: it changes only one-byte prefixes.
void ProbedSpace::expect_contention() {
  if (std::exchange(is_contended_, true)) return;
  for (InstalledPatch& installed : patches_) {
    if (!installed.counters || std::exchange(installed.placement.counters_are_contended, true)) {
      continue;
    }
    memory().write(installed.stubs.start, *installed.module->patch.stubs.link(installed.placement));
  }
}

void ProbedSpace::drop_unloaded(TargetMapper& mapper, pid_t pid,
                                const std::vector<LoadedCode>& code) {
  std::erase_if(settled_,
                [&](const auto& each) { return !is_loaded(code, each.first, {each.second}); });
  patches_.remove_if([&](const InstalledPatch& installed) {
    const LoadBias bias = installed.placement.bias;
    if (is_loaded(code, installed.module->id, bias)) return false;
    journal_.forget(bias, installed.bytes);
    journal_.forget(bias, installed.module->patch.one_shots);
    context_.retired(pid, installed);
    if (installed.arena.size() != 0) mapper.unmap(installed.arena);
    return true;
  });
}

void ProbedSpace::remove(Process& process) {
  const Freeze freeze(context_.tracer, process);
  const std::vector<Thread*> threads = freeze.threads();
  bool is_vacated = !must_stay_mapped_;
  for (Thread* thread : threads) is_vacated &= step_out(*thread, false);
  for (const Thread* thread : process.threads) {
    // One that cannot stop is in a system call, which may be a copy of ours.
    is_vacated &=
        thread->state == RunState::Stopped || thread->has_exited() ||
        std::all_of(patches_.begin(), patches_.end(), [](const InstalledPatch& installed) {
          const auto& moved = installed.module->patch.moved;
          return std::all_of(moved.begin(), moved.end(),
                             [](const auto& each) { return each.is_safe_to_step; });
        });
  }
  look_for_lost_probes();
  const bool is_restored =
      journal_.undo_all(memory()) || threads.empty() || reload_patched_pages(*threads.front());
  if (!is_restored) {
    context_.notes.add_loss(process.pid, "some probes could not be taken out");
    if (watchdog_) watchdog_->expire();
  }
  refresh_callers(process);
  collect();
  if (threads.empty()) return;
  context_.sigtrap.repair(*threads.front());
  if (!is_vacated || !is_restored || mapped_.empty()) return;
  TargetMapper mapper(context_.tracer, *threads.front(), mapped_);
  for (const RuntimeRange range : std::vector(mapped_)) mapper.unmap(range);
}

}  // namespace sprof
