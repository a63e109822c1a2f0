#include "probes/runtime/probed_space.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "arch/x86/stub_registers.hpp"
#include "base/error.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

bool moves_only_steppable_code(const InstalledPatch& installed) {
  return std::ranges::all_of(installed.module->patch.moved,
                             [](const auto& each) { return each.is_safe_to_step; });
}

}  // namespace

ProbedSpace::ProbedSpace(ProbeContext& context, std::shared_ptr<AddressSpace> space)
    : context_(context), memory_(context.tracer, std::move(space)) {}

ProbedSpace::ProbedSpace(const ProbedSpace& parent, Thread& forked_child)
    : context_(parent.context_),
      memory_(parent.memory_, forked_child),
      code_(parent.code_),
      seen_(parent.seen_) {
  patches_.inherit(parent.patches_, *forked_child.process);
  counter_.inherit(parent.counter_);
  timer_.inherit(parent.timer_, forked_child.process->abi);
  net_.inherit(parent.net_, forked_child.process->pid);
}

Result<> ProbedSpace::update(Process& process, std::vector<LoadedCode> loaded) {
  CodeLayout code(std::move(loaded));
  patches_.keep_remapped(code);
  const auto has_gone = [&](const LoadedCode& old) { return !code.has(old.module, old.bias); };
  const bool has_unloaded = std::ranges::any_of(code_.mappings(), has_gone) ||
                            std::ranges::any_of(seen_, [&](const auto& each) {
                              return !code.has(each.first, {each.second});
                            });
  // Forks that load different libraries would disagree about whose address a call site is.
  const bool needs_own_arc_table =
      code.mappings().size() != code_.mappings().size() && counter_.shares_table();
  if (has_unloaded || needs_own_arc_table) collect();
  // Planning takes a while, and the target need not be frozen for it.
  const auto is_new = [&](const LoadedCode& each) {
    return !seen_.contains({each.module, each.bias.value}) && context_.catalog.module_for(each);
  };
  const bool has_new = std::ranges::count_if(code.mappings(), is_new) != 0;
  code_ = std::move(code);
  if (!has_new && !has_unloaded && !needs_own_arc_table) return {};

  is_updating_ = true;
  const Freeze freeze(context_.tracer, process);
  is_updating_ = false;
  const std::vector<Thread*> threads = freeze.threads();
  if (threads.empty()) return Failure("none of its threads can be stopped");
  Thread& thread = *threads.front();
  if (is_untouched()) {
    if (const auto allowed = hazards_.can_start(thread); !allowed) {
      return allowed.failure().with_context("cannot install probes");
    }
    // Until the loader's hook is in, libraries can come and go unseen.
    code_ = CodeLayout(context_.read_code(process.pid, thread.tid));
  }
  if (process.threads.size() > 1) {
    patches_.expect_contention();
    if (is_untouched()) counter_.admit(process.threads);
  }
  if (!memory_.has_control()) {
    context_.sigtrap.learn(thread);
    if (context_.catalog.settings.has_timing()) timer_.calibrate(thread);
  }
  if (needs_own_arc_table) take_own_arc_table(thread, threads);
  return install_new(process.pid, threads);
}

Result<> ProbedSpace::install_new(pid_t pid, const std::vector<Thread*>& threads) {
  Thread& caller = *threads.front();
  std::vector<InstalledPatch> ready;
  Result<> result;
  {
    TargetMapper mapper = memory_.mapper(caller);
    std::erase_if(seen_, [&](const auto& each) { return !code_.has(each.first, {each.second}); });
    patches_.drop_unloaded(mapper, pid, code_);
    for (const LoadedCode& each : code_.mappings()) {
      if (!seen_.emplace(each.module, each.bias.value).second) continue;
      const auto module = context_.catalog.module_for(each);
      if (!module) continue;
      if (auto prepared = prepare(mapper, caller, each)) {
        ready.push_back(*std::move(prepared));
      } else if (module->is_wanted || result) {
        result =
            prepared.failure().with_context("cannot probe " + displayable(each.binary->path()));
      }
    }
  }
  // Only now do the threads have their own registers again.
  for (InstalledPatch& prepared : ready)
    hazards_.require(patches_.install(std::move(prepared), threads));
  hazards_.publish_patched_ranges();
  return result;
}

Result<InstalledPatch> ProbedSpace::prepare(TargetMapper& mapper, Thread& caller,
                                            const LoadedCode& code) {
  const bool has_stubs = !context_.catalog.module_for(code)->patch.moved.empty();
  if (has_stubs && !memory_.has_control()) {
    if (const auto result = set_up(mapper, caller.process->abi); !result) return result.failure();
  }
  return patches_.prepare(mapper, code);
}

// Maps what the stubs of all modules work on.
Result<> ProbedSpace::set_up(TargetMapper& mapper, Abi abi) {
  const ProbeSettings& settings = context_.catalog.settings;
  const bool counts_calls = context_.catalog.needs_arc_table();
  const size_t table_bytes = counts_calls ? ArcTable::bytes_for(ArcTable::kFirstSlots) : 0;
  const auto control = mapper.map_read_only(sizeof(StubControl));
  if (!control) return control.failure();
  const auto shared = mapper.map_shared(Watchdog::kSize + table_bytes);
  if (!shared) return shared.failure();
  auto pool = settings.has_timing() ? timer_.map_pool(mapper, abi) : LogPool();
  if (!pool) return pool.failure();

  StubControl initial{.owners = counter_.owners()};
  if (context_.catalog.allocators != nullptr) {
    const auto tables = mapper.map_private(sizeof(HeapTables));
    if (!tables) return tables.failure();
    initial.heap_tables = tables->start.value;
    if (auto result = net_.map(mapper, abi); !result) return result;
  }
  if (counts_calls) {
    auto table = std::make_shared<ArcTable>(*shared, Watchdog::kSize, ArcTable::kFirstSlots);
    initial.arc_table = table->remote().value;
    counter_.start(std::move(table));
  }
  if (auto result = memory_.set_up_control(control->start, *shared, initial); !result)
    return result;
  if (settings.has_timing()) timer_.start(*std::move(pool), abi);
  return {};
}

void ProbedSpace::take_own_arc_table(Thread& caller, const std::vector<Thread*>& threads) {
  // A thread whose trap we are handling is not in the middle of counting.
  bool are_all_out = true;
  for (Thread* thread : threads) {
    are_all_out &= thread->is_in_callback || redirector_.step_out(*thread, true);
  }
  TargetMapper mapper = memory_.mapper(caller);
  if (!counter_.add_table(mapper)) return;
  collect();
  counter_.drop_old_tables(mapper, are_all_out);
}

void ProbedSpace::remove(Process& process) {
  const Freeze freeze(context_.tracer, process);
  // After an exec that is not yet reported, a stopped leader's id is the new program's.
  if (memory_.target().is_gone()) return collect();
  const std::vector<Thread*> threads = freeze.threads();
  bool are_all_out = true;
  for (Thread* thread : threads) are_all_out &= redirector_.step_out(*thread, false);
  for (const Thread* thread : process.threads) {
    // One that cannot stop is in a system call, which may be a copy of ours.
    are_all_out &= thread->state == RunState::Stopped || thread->has_exited() ||
                   std::ranges::all_of(patches_.all(), moves_only_steppable_code);
  }
  look_for_lost_probes();
  Thread* caller = threads.empty() ? nullptr : threads.front();
  const bool is_restored = patches_.restore_code(caller);
  if (!is_restored) {
    context_.notes.add_loss(process.pid, "some probes could not be taken out");
    memory_.expire_watchdog();
  }
  refresh_callers(process);
  collect();
  net_.remove(threads);
  if (caller == nullptr) return;
  context_.sigtrap.repair(*caller);
  if (are_all_out && is_restored) memory_.unmap_all(*caller);
}

void ProbedSpace::look_for_lost_probes() {
  if (!is_updating_) hazards_.look_for_lost_probes();
}

// Generated code comes and goes without the loader's knowledge.
void ProbedSpace::refresh_callers(Process& process) {
  const auto live = live_thread_of(process.pid);
  if (!live) return;
  for (LoadedCode& code : context_.read_code(process.pid, *live))
    code_.add_if_free(std::move(code));
}

void ProbedSpace::collect() {
  counter_.collect();
  patches_.collect_counters();
  timer_.collect();
}

// Whatever fails, the trap was ours, and the stub must be able to go on.
void ProbedSpace::serve(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze) {
  try {
    answer(thread, registers, trap, may_freeze);
  } catch (const std::exception& error) {
    report_failure(cause_of(error));
    set_stub_result(registers, 0);
    if (thread.state == RunState::Stopped) thread.set_registers(registers);
  }
}

void ProbedSpace::answer(Thread& thread, Registers& registers, StubTrap trap, bool may_freeze) {
  const auto [first, second] = stub_arguments(registers);
  switch (trap.request) {
    case StubRequest::CountArc:
      counter_.count_overflow(thread, RuntimeAddress(first), trap.function, may_freeze);
      break;
    case StubRequest::EmptyLog: timer_.renew_log(thread, registers, may_freeze); break;
    case StubRequest::LoaderChanged:
      if (may_freeze) follow_loader(thread);
      break;
    case StubRequest::SigtrapAction:
      if (!may_freeze) break;
      net_.before_own_use(thread);
      context_.sigtrap.before_sigaction(thread, RuntimeAddress(first));
      break;
    case StubRequest::Forking: hazards_.before_fork(thread); break;
    case StubRequest::Restricting:
      hazards_.before_restriction(thread, static_cast<int>(first), second != 0);
      if (first != PR_SET_DUMPABLE && second != 0) net_.before_seccomp_filter(thread, may_freeze);
      break;
    case StubRequest::ChangingIdentity: hazards_.before_becoming_undumpable(); break;
    case StubRequest::LockingMemory: hazards_.before_locking_memory(thread); break;
    case StubRequest::DiscardingPages:
      if (!hazards_.before_discarding({RuntimeAddress(first), RuntimeAddress(second)})) break;
      set_stub_result(registers, 0);
      thread.set_registers(registers);
      break;
    case StubRequest::Exiting: look_for_lost_probes(); break;
    case StubRequest::CallingAllocator: {
      timer_.note_breakpoint(thread.tid, false);
      const auto mark = timer_.mark(thread.tid);
      if (may_freeze) net_.after_allocator_trap(thread);
      context_.catalog.allocators->on_allocator_call(thread, registers,
                                                     static_cast<AllocatorCall>(trap.function));
      timer_.exclude_time_since(thread.tid, mark);
      break;
    }
  }
}

void ProbedSpace::follow_loader(Thread& thread) {
  hazards_.require(Access::of(thread).can_keep_probes());
  if (!hazards_.can_go_on()) return;
  Process& process = *thread.process;
  const auto mark = timer_.mark(thread.tid);
  auto code = context_.read_code(process.pid, thread.tid);
  if (code.empty() || context_.tracer.is_detaching()) return;
  if (const auto result = update(process, std::move(code)); !result) {
    context_.notes.add_loss(process.pid, result.reason());
  }
  timer_.exclude_time_since(thread.tid, mark);
}

}  // namespace sprof
