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
      plantings_(parent.plantings_),
      journal_(parent.journal_),
      mapped_(parent.mapped_),
      control_(parent.control_),
      lifeline_(parent.lifeline_),
      arc_tables_(parent.arc_tables_),
      must_stay_mapped_(parent.must_stay_mapped_) {
  // Its memory may have been copied before that.
  if (parent.has_rearmed_ && forked_child.process->is_followed) rearm_one_shots();
  if (!lifeline_) return;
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
  for (const Planting& planting : plantings_) {
    const LoadBias bias = planting.placement.bias;
    if (is_loaded(code, planting.module->id, bias) || !planting.is_still_in(memory())) continue;
    std::erase_if(code, [&](const LoadedCode& each) { return each.range.overlaps(planting.code); });
    const auto after = std::partition_point(code.begin(), code.end(), [&](const LoadedCode& each) {
      return each.range.start < planting.code.start;
    });
    code.insert(after, {planting.code, planting.module->id, bias, planting.module->binary});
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
  const bool parts_ways =
      code.size() != code_.size() && !arc_tables_.empty() && arc_tables_.back().use_count() > 1;
  if (has_unloaded || parts_ways) harvest();
  // Planning takes a while, and the target need not be frozen for it.
  const bool has_new = std::count_if(code.begin(), code.end(), [&](const LoadedCode& each) {
                         return !is_settled_for(each) && context_.catalog.module_for(each);
                       }) != 0;
  code_ = std::move(code);
  if (!has_new && !has_unloaded && !parts_ways) return std::nullopt;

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
  if (!lifeline_) {
    context_.sigtrap.learn(thread);
    if (context_.catalog.settings.has_timing() && !context_.catalog.costs.contains(process.abi)) {
      if (const auto costs = calibrate_probes(context_.tracer, thread, context_.detours)) {
        context_.catalog.costs[process.abi] = *costs;
      }
      context_.sigtrap.after_our_step(thread);
    }
  }
  if (parts_ways) take_own_arc_table(thread, threads);
  std::list<Planting> ready;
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
    plantings_.splice(plantings_.end(), ready, ready.begin());
    open_doors(plantings_.back(), threads);
  }
  publish_patched_ranges();
  return failure;
}

std::optional<std::string> ProbedSpace::set_up(TargetMapper& mapper, Thread& thread) {
  if (lifeline_) return std::nullopt;
  const ProbeSettings& settings = context_.catalog.settings;
  const bool counts_calls = !settings.patterns.empty();
  const size_t table_bytes = counts_calls ? ArcTable::bytes_for(ArcTable::kFirstSlots) : 0;
  const auto control = mapper.map_read_only(sizeof(StubControl));
  const auto shared = control ? mapper.map_shared(Lifeline::kSize + table_bytes) : nullptr;
  const auto chunk =
      shared && settings.has_timing() ? mapper.map_shared(LogPool().next_chunk_size()) : nullptr;
  if (!shared || (settings.has_timing() && !chunk)) return mapper.failure();
  if (chunk && !context_.catalog.costs.contains(thread.process->abi)) {
    return "a trial of the probes failed in it: it cannot read the time-stamp counter, or was not "
           "dumpable for a moment";
  }
  control_ = control->start;
  auto lifeline = std::make_shared<Lifeline>(shared);
  StubControl initial{.lifeline = lifeline->remote().value};
  if (counts_calls) {
    arc_tables_.push_back(
        std::make_shared<ArcTable>(shared, Lifeline::kSize, ArcTable::kFirstSlots));
    initial.arc_table = arc_tables_.back()->remote().value;
  }
  if (!memory().write(control_, bytes_of(initial))) return "its memory cannot be written";
  lifeline_ = std::move(lifeline);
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
  for (Thread* thread : threads) is_vacated &= thread->is_in_callback || walk_out(*thread, true);
  TargetMapper mapper(context_.tracer, caller, mapped_);
  if (!add_arc_table(mapper, ArcTable::kFirstSlots)) return;
  harvest();
  for (; arc_tables_.size() > 1; arc_tables_.erase(arc_tables_.begin())) {
    // The very first table starts no mapping: it lies behind the lifeline, which must stay.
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
                                                std::list<Planting>& ready) {
  Planting planting{context_.catalog.module_for(code),
                    code.bias.to_runtime(code.binary->code_span())};
  const ModulePatch& patch = planting.module->patch;
  planting.placement = {{}, {}, control_, code.bias, is_contended_};
  if (!patch.moved.empty()) {
    const uint64_t stub_bytes = whole_pages(patch.stubs.size());
    const uint64_t counter_bytes = patch.counter_count * sizeof(uint64_t);
    const auto arena =
        mapper.map_code(stub_bytes + counter_bytes, code.bias.to_runtime(code.binary->span()));
    if (!arena) return mapper.failure();
    planting.arena = *arena;
    planting.stubs = {arena->start, arena->start + patch.stubs.size()};
    planting.placement.code = arena->start;
    planting.placement.counters = arena->start + stub_bytes;
    if (counter_bytes != 0) {
      auto region = mapper.map_shared(counter_bytes, planting.placement.counters);
      if (!region) return mapper.failure();
      planting.counters = std::make_shared<CounterBlock>(
          CounterBlock{std::move(region), std::vector<uint64_t>(patch.counter_count)});
    }
    const auto stubs = patch.stubs.link(planting.placement);
    if (!stubs) return "its data is too far from its code";
    if (!memory().write(arena->start, *stubs)) return "its memory cannot be written";
  }
  planting.doors = std::make_shared<std::vector<BytePatch>>(
      patch.bytes_to_plant(*code.binary, code.bias.to_elf(planting.stubs.start)));
  if (!PatchJournal::is_pristine(memory(), code.bias, *planting.doors) ||
      !PatchJournal::is_pristine(memory(), code.bias, *patch.one_shots)) {
    return "its code in memory differs from the file, as after another tool's probes";
  }
  ready.push_back(std::move(planting));
  return std::nullopt;
}

void ProbedSpace::open_doors(Planting& planting, const std::vector<Thread*>& threads) {
  const LoadBias bias = planting.placement.bias;
  journal_.enter(bias, planting.doors);
  journal_.enter(bias, planting.module->patch.one_shots);
  if (!journal_.write(memory(), bias, *planting.doors)) {
    return give_up(fmt::format("the code of {} could not be written",
                               displayable(planting.module->binary->path())));
  }
  keep_resumable(planting, threads);
  arm_one_shots(planting);
  if (!memory().has_lost_a_write()) context_.catalog.note_planted(*planting.module);
}

void ProbedSpace::arm_one_shots(const Planting& planting) {
  journal_.write(memory(), planting.placement.bias, planting.pending_one_shots());
}

void ProbedSpace::rearm_one_shots() {
  has_rearmed_ = true;
  for (const Planting& planting : plantings_) arm_one_shots(planting);
}

// Rewriting is safe under running threads: it changes only one-byte prefixes.
void ProbedSpace::expect_contention() {
  if (std::exchange(is_contended_, true)) return;
  for (Planting& planting : plantings_) {
    if (!planting.counters || std::exchange(planting.placement.counters_are_contended, true)) {
      continue;
    }
    memory().write(planting.stubs.start, *planting.module->patch.stubs.link(planting.placement));
  }
}

void ProbedSpace::drop_unloaded(TargetMapper& mapper, pid_t pid,
                                const std::vector<LoadedCode>& code) {
  std::erase_if(settled_,
                [&](const auto& each) { return !is_loaded(code, each.first, {each.second}); });
  plantings_.remove_if([&](const Planting& planting) {
    const LoadBias bias = planting.placement.bias;
    if (is_loaded(code, planting.module->id, bias)) return false;
    journal_.forget(bias, planting.doors);
    journal_.forget(bias, planting.module->patch.one_shots);
    context_.retired(pid, planting);
    if (planting.arena.size() != 0) mapper.unmap(planting.arena);
    return true;
  });
}

void ProbedSpace::remove(Process& process) {
  const Freeze freeze(context_.tracer, process);
  const std::vector<Thread*> threads = freeze.threads();
  bool is_vacated = !must_stay_mapped_;
  for (Thread* thread : threads) is_vacated &= walk_out(*thread, false);
  for (const Thread* thread : process.threads) {
    // One that cannot stop is in a system call, which may be a copy of ours.
    is_vacated &= thread->state == RunState::Stopped || thread->has_exited() ||
                  std::all_of(plantings_.begin(), plantings_.end(), [](const Planting& planting) {
                    const auto& moved = planting.module->patch.moved;
                    return std::all_of(moved.begin(), moved.end(),
                                       [](const auto& each) { return each.is_safe_to_step; });
                  });
  }
  look_for_lost_probes();
  const bool is_restored =
      journal_.undo_all(memory()) || threads.empty() || reload_patched_pages(*threads.front());
  if (!is_restored) {
    context_.notes.add_loss(process.pid, "some probes could not be taken out");
    if (lifeline_) lifeline_->cut();
  }
  refresh_callers(process);
  harvest();
  if (threads.empty()) return;
  context_.sigtrap.repair(*threads.front());
  if (!is_vacated || !is_restored || mapped_.empty()) return;
  TargetMapper mapper(context_.tracer, *threads.front(), mapped_);
  for (const RuntimeRange range : std::vector(mapped_)) mapper.unmap(range);
}

}  // namespace sprof
