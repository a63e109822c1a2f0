#include "coverage/block_instrument.hpp"

#include <fmt/ranges.h>

#include <set>

#include "base/error.hpp"
#include "base/unicode.hpp"
#include "coverage/module_choice.hpp"
#include "probes/runtime/probe_engine.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// docs/optimising.md states these.
constexpr uint64_t kMostCountedCodeBytes = 64 << 20;
constexpr uint64_t kMostListedCodeBytes = 8 << 20;

constexpr size_t kMostUncountedNames = 5;
constexpr uint64_t kMostStopsWithoutNote = 1000;

Result<> can_count_blocks(Binary& binary) {
  if (binary.code_span().size() > kMostCountedCodeBytes) {
    return Failure("it has over {} MiB of code", kMostCountedCodeBytes >> 20);
  }
  if (binary.functions().empty()) return Failure("it has neither symbols nor unwind data");
  return can_move_code(binary);
}

std::string name_of_module(const Binary& binary) {
  return displayable(file_name(binary.path()));
}

// Each instruction takes a row of the profile, so only those that ran more often than this get one.
uint64_t most_runs_of_unlisted(const ProbeCatalog& catalog) {
  std::vector<std::pair<uint64_t, uint64_t>> runs_and_bytes;
  for (const auto& [id, module] : catalog.modules()) {
    for (const ModulePatch::Block& block : module->patch.blocks) {
      const uint64_t runs = module->counters[block.counter];
      if (runs != 0) runs_and_bytes.emplace_back(runs, block.range.size());
    }
  }
  std::ranges::sort(runs_and_bytes, std::greater());
  uint64_t listed = 0;
  for (const auto& [runs, bytes] : runs_and_bytes) {
    listed += bytes;
    if (listed > kMostListedCodeBytes) return runs;
  }
  return 0;
}

void describe_omissions(const ProbedModule& module, std::vector<std::string>& notes) {
  Binary& binary = *module.binary;
  for (const auto& [reason, entries] : module.patch.uncounted_functions) {
    std::vector<std::string> names;
    for (size_t index = 0; index < std::min(entries.size(), kMostUncountedNames); ++index) {
      names.push_back(
          displayable(binary.describe(entries[index], NameDetail::SymbolsOnly).back().name));
    }
    const size_t more = entries.size() - names.size();
    notes.push_back(fmt::format("{}{}{} of {}: {}", kUncountedNotePrefix, fmt::join(names, ", "),
                                more > 0 ? fmt::format(" and {} more", more) : "",
                                name_of_module(binary), reason));
  }
}

// What goes through a breakpoint is thousands of times slower.
uint64_t stops_at_breakpoints(const ProbedModule& module) {
  std::set<ElfAddress> breakpoints;
  for (const PatchSite& site : module.patch.patch_sites) {
    if (site.kind == PatchSite::Kind::Breakpoint) breakpoints.insert(site.address);
  }
  uint64_t stops = 0;
  for (const ModulePatch::Block& block : module.patch.blocks) {
    if (breakpoints.contains(block.range.start)) stops += module.counters[block.counter];
  }
  return stops;
}

class BlockInstrument : public Instrument {
 public:
  BlockInstrument(const InstrumentContext& context, std::vector<std::string> libraries,
                  std::shared_ptr<ProbeEngine> engine)
      : notes_(context.notes),
        libraries_(std::move(libraries)),
        unmatched_libraries_(libraries_),
        engine_(std::move(engine)),
        measure_(context.builder.measure(block_measure())) {
    engine_->count_blocks_where([this](Binary& binary) { return admit(binary); });
  }

  void check(Binary& program, const CodeMap* /*running*/) override {
    if (const Result<> possible = can_count_blocks(program); !possible) {
      throw Error("cannot count the blocks of {}: {}", displayable(program.path()),
                  possible.reason());
    }
  }

  // The calls' instrument does these for the engine that they share.
  void resume() override {}
  void pause() override {}
  void clear() override {}

  void contribute(ProfileBuilder& builder, bool is_final) override {
    const ProbeCatalog& catalog = engine_->catalog();
    std::vector<std::string>& notes = builder.profile().recording.notes;
    const ThreadId thread = builder.add_thread({.name = kAllThreads});
    std::set<std::string> counted;
    const uint64_t most_unlisted = most_runs_of_unlisted(catalog);
    Gap unlisted{"[rarely run blocks]"};
    uint64_t stops = 0;
    for (const auto& [id, module] : catalog.modules()) {
      if (!module->was_installed || module->patch.blocks.empty()) continue;
      counted.insert(name_of_module(*module->binary));
      add_blocks(*module, thread, most_unlisted, unlisted, builder);
      describe_omissions(*module, notes);
      stops += stops_at_breakpoints(*module);
    }
    if (most_unlisted > 0) {
      notes.push_back(fmt::format("over {} MiB of code ran, so what ran at most {} is in {}",
                                  kMostListedCodeBytes >> 20, format_count(most_unlisted, "time"),
                                  unlisted.name));
      builder.profile().gaps.push_back(std::move(unlisted));
    }
    for (const auto& [ends, calls] : catalog.indirect_calls) {
      const auto [site, target] = ends;
      builder.profile().transfers.push_back({builder.location(site.module, site.address),
                                             builder.location(target.module, target.address),
                                             calls});
    }
    if (!counted.empty()) {
      notes.push_back(fmt::format("blocks were counted in {}", fmt::join(counted, ", ")));
    } else if (is_final) {
      notes.push_back(kIncompleteNotePrefix + std::string("no module's blocks could be counted"));
    }
    if (stops > kMostStopsWithoutNote) {
      notes.push_back(fmt::format(
          "with no room for a jump, some blocks were counted by stopping the thread, up to {}",
          format_count(stops, "time")));
    }
    if (!is_final) return;
    for (const std::string& glob : unmatched_libraries_) {
      notes.push_back(
          fmt::format("--blocks-library '{}' matched no library that was loaded", glob));
    }
  }

 private:
  bool admit(Binary& binary) {
    std::erase_if(unmatched_libraries_, [&](const std::string& glob) {
      return path_matches_any({glob}, binary.path()) || path_matches_any({glob}, binary.soname());
    });
    // The kernel returns from sysenter to a fixed place in the vDSO, which has no file either.
    if (!is_own_or_named(binary, libraries_) || binary.path().starts_with('[')) return false;
    const Result<> possible = can_count_blocks(binary);
    if (!possible) {
      notes_.add(
          fmt::format("{}{}: {}", kUncountedNotePrefix, name_of_module(binary), possible.reason()));
    }
    return static_cast<bool>(possible);
  }

  void add_blocks(const ProbedModule& module, ThreadId thread, uint64_t most_unlisted,
                  Gap& unlisted, ProfileBuilder& builder) const {
    const Abi abi = abi_of_word_size(module.binary->word_size());
    for (const ModulePatch::Block& block : module.patch.blocks) {
      const uint64_t runs = module.counters[block.counter];
      if (runs == 0) continue;
      std::optional<Instruction> last;
      for (ElfAddress at = block.range.start; at < block.range.end; at = last->end()) {
        last = decode_instruction(abi, at, module.binary->bytes_at(at));
        if (!last) break;  // The file has been overwritten.
        const Value value{.amount = static_cast<int64_t>(runs)};
        if (runs <= most_unlisted) {
          unlisted.values.add(measure_, value);
        } else {
          const LocationId place = builder.location(module.id, at);
          builder.add(thread, builder.profile().stacks.push(kEmptyStack, place), measure_, value);
        }
      }
      if (!last || runs <= most_unlisted || block.not_taken_counter == ModulePatch::kNone) continue;
      // A thread may have been inside the block when counting began.
      const uint64_t taken = runs - std::min(runs, module.counters[block.not_taken_counter]);
      if (taken == 0) continue;
      builder.profile().transfers.push_back({builder.location(module.id, last->address),
                                             builder.location(module.id, last->target), taken});
    }
  }

  Notes& notes_;
  std::vector<std::string> libraries_;
  std::vector<std::string> unmatched_libraries_;
  std::shared_ptr<ProbeEngine> engine_;
  MeasureId measure_;
};

}  // namespace

std::unique_ptr<Instrument> make_block_instrument(const InstrumentContext& context,
                                                  std::vector<std::string> libraries,
                                                  std::shared_ptr<ProbeEngine> engine) {
  return std::make_unique<BlockInstrument>(context, std::move(libraries), std::move(engine));
}

}  // namespace sprof
