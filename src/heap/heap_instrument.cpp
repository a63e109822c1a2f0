#include "heap/heap_instrument.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <random>
#include <set>

#include "base/error.hpp"
#include "base/shortage.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"
#include "heap/call_tracker.hpp"
#include "record/real_program.hpp"
#include "tracer/freeze.hpp"

namespace sprof {
namespace {

constexpr std::chrono::milliseconds kTickPeriod(50);
constexpr std::chrono::microseconds kUsualCall(200);  // From resuming a thread to its return.

std::string in_binary_units(uint64_t bytes) {
  constexpr const char* kUnits[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0; bytes /= 1024) ++unit;
  return fmt::format("{} {}", bytes, kUnits[unit]);
}

std::optional<std::string> describe_widening(const ByteSampler& sampler) {
  std::vector<std::string> parts;
  for (size_t size_class = 0; size_class < HeapTables::kSizeClasses; ++size_class) {
    const uint64_t widest = sampler.widest_intervals()[size_class];
    if (widest == sampler.base_interval()) continue;
    parts.push_back(fmt::format("{} for blocks from {} to {}", in_binary_units(widest),
                                in_binary_units(HeapTables::smallest_size_of(size_class)),
                                in_binary_units(HeapTables::smallest_size_of(size_class + 1))));
  }
  if (parts.empty()) return std::nullopt;
  return fmt::format(
      "the heap interval was widened to keep the program fast, up to {}; the estimates and their "
      "errors allow for that, and --heap-interval fixes the interval",
      fmt::join(parts, ", "));
}

class HeapInstrument : public Instrument, public AllocatorObserver {
 public:
  HeapInstrument(const InstrumentContext& context, const HeapSettings& settings,
                 std::shared_ptr<ProbeEngine> engine)
      : context_(context),
        engine_(std::move(engine)),
        sampler_(settings.interval, settings.seed ? *settings.seed : std::random_device()()),
        recorder_(context, settings.unwind, allocators_, sampler_.is_exact()),
        calls_(sampler_, ledger_, recorder_, context.notes, settings.breakpoints),
        timer_(context.loop, [this] { tick(); }) {
    engine_->set_allocator_observer(*this);
    engine_->tell_hardware_breakpoints_by([this](pid_t tid) { return calls_.is_watching(tid); });
    engine_->before_removal = [this](Process& process) { before_release(process); };
    timer_.call_in(kTickPeriod);
  }

  void check(Binary& program, const CodeMap* running) override {
    if (const Result<> known = allocators_.check(program, running); !known) {
      throw Error("cannot record the heap of {}: {}", displayable(program.path()), known.reason());
    }
    was_attached_ |= running != nullptr;
  }

  void resume() override {
    has_missed_blocks_ |= !heaps_.empty() && !was_attached_;
    calls_.set_paused(false);
    for (const auto& [pid, heap] : heaps_) {
      if (StubTables* tables = heap->tables()) tables->set_paused(false);
    }
  }

  // Each process hears of it at its next trap. Frees are followed all the same.
  void pause() override { calls_.set_paused(true); }

  void clear() override {
    ledger_.clear(now());
    sampler_.forget_widening();
  }

  bool translate(pid_t /*pid*/, Snapshot& snapshot) override {
    return calls_.was_taken_at_breakpoint(snapshot);
  }

  void contribute(ProfileBuilder& builder, bool is_final) override {
    recorder_.add_levels(ledger_, builder);
    std::vector<std::string>& notes = builder.profile().recording.notes;
    if (!followed_modules_.empty()) {
      describe(notes);
    } else if (is_final) {
      notes.push_back(kIncompleteNotePrefix +
                      std::string("no allocator that sprof knows was loaded"));
    }
  }

  std::map<ElfAddress, AllocatorCall> entry_points_in(ModuleId module, Binary& binary) override {
    return allocators_.add(module, binary).entry_points;
  }

  void on_planned(ModuleId module, Binary& binary, const ModulePatch& patch) override {
    std::vector<std::string> refused;
    std::vector<std::string> slow;
    const auto& entry_points = allocators_.add(module, binary).entry_points;
    for (const auto& [address, call] : entry_points) {
      const bool is_moved = patch.moved_at(address) != nullptr;
      if (is_moved && patch.overwrite_at(address) != nullptr) continue;
      (is_moved ? slow : refused)
          .push_back(displayable(binary.describe(address, NameDetail::SymbolsOnly).back().name));
    }
    const std::string name = displayable(file_name(binary.path()));
    if (refused.size() != entry_points.size()) followed_modules_.insert(name);
    if (const Result<> movable = can_move_code(binary); !movable && !refused.empty()) {
      context_.notes.add_loss(
          0, fmt::format("the allocator in {} was not followed: {}", name, movable.reason()));
    } else if (!refused.empty()) {
      context_.notes.add_loss(0, fmt::format("these functions of {} could not be probed: {}", name,
                                             fmt::join(refused, ", ")));
    }
    if (slow.empty()) return;
    context_.notes.add(fmt::format(
        "with no room for a jump, each call of these stops its thread: {}", fmt::join(slow, ", ")));
  }

  void on_allocator_call(Thread& thread, const Registers& registers, AllocatorCall kind) override {
    ProcessHeap* heap = heap_of(*thread.process);
    if (heap == nullptr || heap->is_released()) return;
    const auto read = [&](RuntimeAddress at, std::span<uint8_t> bytes) {
      return thread.memory().read(at, bytes);
    };
    if (const auto call = TrappedCall::read(kind, registers, read)) {
      calls_.on_call(thread, *heap, *call);
      if (calls_.is_watching(thread.tid)) context_.tracer.waiter().expect_stop_within(kUsualCall);
    } else if (thread.registers() && !thread.has_exited()) {
      context_.notes.add_loss(thread.process->pid, "some of its allocations could not be read");
    }
  }

  SignalFate on_signal(Thread& thread, const siginfo_t& info) override {
    if (info.si_signo != SIGTRAP) return SignalFate::Deliver;
    // Only a tracer's breakpoints have this code. Ours may also have merged with a pending SIGTRAP.
    const bool is_ours = info.si_code == TRAP_HWBKPT;
    ProcessHeap* heap = heap_of(*thread.process);
    try {
      const bool has_returned = heap != nullptr && calls_.on_breakpoint(thread, *heap);
      if (is_ours || has_returned) engine_->note_other_trap(thread);
    } catch (const std::exception& error) {
      report_failure(cause_of(error));  // The signal must be suppressed all the same.
    }
    return is_ours ? SignalFate::Suppress : SignalFate::Deliver;
  }

  void on_attach(Process& process) override { start(process); }

  void on_fork(Thread& child, Process& parent) override {
    const auto found = heaps_.find(parent.pid);
    if (found == heaps_.end()) return;
    const std::shared_ptr<ProcessHeap> inherited = found->second;
    // A thread in vfork cannot be stopped, so it must not have a breakpoint that we have to clear.
    for (Thread* thread : parent.threads) {
      if (thread->state == RunState::Stopped && thread->stop == StopKind::Spawn) {
        calls_.stop_watching(*thread, *inherited);
      }
    }
    Process& process = *child.process;
    if (process.space == parent.space) {
      heaps_[process.pid] = inherited;
    } else if (process.is_recorded()) {
      start(process).inherit_tables(*inherited);
    }
  }

  void on_exec(Thread& thread, pid_t former_tid) override {
    calls_.forget(former_tid);
    calls_.forget(thread.tid);
    Process& process = *thread.process;
    if (const auto heap = last_use_of_heap(process.pid)) heap->free_all();
    if (!process.is_recorded()) return;
    start(process);
    if (process.is_launching()) return;
    const auto program = program_among(context_.modules.read_code_map(process.pid, thread.tid));
    if (const Result<> known = program ? allocators_.check(*program, nullptr) : Result<>();
        !known) {
      context_.notes.add_loss(0, fmt::format("the heap of {} was not recorded: {}",
                                             displayable(program->path()), known.reason()));
    }
  }

  void on_thread_end(Thread& thread) override { calls_.forget(thread.tid); }

  void on_process_end(Process& process) override {
    const auto heap = last_use_of_heap(process.pid);
    if (heap && !heap->is_released()) heap->leave_all();
  }

  // A breakpoint would outlive us, so this waits for as long as its thread takes to stop.
  void before_release(Process& process) override {
    const auto found = heaps_.find(process.pid);
    if (found == heaps_.end()) return;
    const std::shared_ptr<ProcessHeap> heap = found->second;
    heap->release();
    const auto has_breakpoint = [&](const Thread* thread) {
      return calls_.is_watching(thread->tid) && !thread->has_exited();
    };
    while (std::ranges::any_of(process.threads, has_breakpoint)) {
      const Freeze freeze(context_.tracer, process);
      for (Thread* thread : freeze.threads()) calls_.stop_watching(*thread, *heap);
    }
  }

 private:
  ProcessHeap* heap_of(const Process& process) {
    const auto found = heaps_.find(process.pid);
    return found != heaps_.end() ? found->second.get() : nullptr;
  }

  ProcessHeap& start(Process& process) {
    return *(heaps_[process.pid] = std::make_shared<ProcessHeap>(ledger_, process.space));
  }

  // Forgets the process. Null if another shares its memory.
  std::shared_ptr<ProcessHeap> last_use_of_heap(pid_t pid) {
    const auto entry = heaps_.extract(pid);
    const auto shares_it = [&](const auto& other) { return other.second == entry.mapped(); };
    return entry && std::ranges::none_of(heaps_, shares_it) ? entry.mapped() : nullptr;
  }

  void tick() {
    const Instant time = now();
    ledger_.let_time_pass(time);
    if (sampler_.let_time_pass(time - std::exchange(last_tick_, time))) {
      for (const auto& [pid, heap] : heaps_) {
        if (StubTables* tables = heap->tables()) tables->clear_outdated_lines(sampler_);
      }
    }
    timer_.call_in(kTickPeriod);
  }

  void describe(std::vector<std::string>& notes) const {
    notes.push_back(fmt::format("heap: {}, through {}",
                                sampler_.is_exact()
                                    ? "every allocation was recorded"
                                    : fmt::format("estimated from one sample in {} on average",
                                                  in_binary_units(sampler_.base_interval())),
                                fmt::join(followed_modules_, ", ")));
    if (const auto widening = describe_widening(sampler_)) notes.push_back(*widening);
    if (was_attached_) {
      notes.emplace_back("blocks that were allocated earlier, before sprof attached, are not seen");
    } else if (has_missed_blocks_) {
      notes.emplace_back("blocks that were allocated while the recording was paused are not seen");
    }
    if (calls_.has_missed_every_return()) {
      notes.push_back(kIncompleteNotePrefix +
                      std::string("no allocation was seen to return: this machine may have no "
                                  "working hardware breakpoints, which --heap needs"));
    }
  }

  InstrumentContext context_;
  std::shared_ptr<ProbeEngine> engine_;
  AllocatorCatalog allocators_;
  ByteSampler sampler_;
  HeapLedger ledger_;  // Before all that holds blocks.
  AllocationRecorder recorder_;
  CallTracker calls_;
  std::unordered_map<pid_t, std::shared_ptr<ProcessHeap>> heaps_;  // A vfork makes two share one.
  EventLoop::Source timer_;
  Instant last_tick_ = now();
  std::set<std::string> followed_modules_;
  bool was_attached_ = false;
  bool has_missed_blocks_ = false;
};

}  // namespace

std::unique_ptr<Instrument> make_heap_instrument(const InstrumentContext& context,
                                                 const HeapSettings& settings,
                                                 std::shared_ptr<ProbeEngine> engine) {
  return std::make_unique<HeapInstrument>(context, settings, std::move(engine));
}

}  // namespace sprof
