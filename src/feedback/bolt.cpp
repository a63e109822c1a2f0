// The branch counts that llvm-bolt reads with -data.
#include <fmt/core.h>

#include "base/error.hpp"
#include "feedback/executed_code.hpp"
#include "feedback/modules.hpp"

namespace sprof {
namespace {

class BoltWriter {
 public:
  explicit BoltWriter(const ExecutedCode& code) : code_(code) { name_functions(); }

  std::string write() {
    for (const ExecutedCode::Body& body : code_.bodies()) {
      for (const Step& step : body.steps) add_counted_edges(step);
    }
    for (const ExecutedCode::Body& body : code_.bodies()) add_other_edges(body);
    std::string text;
    for (const auto& [ends, count] : edges_) {
      text += fmt::format("{} {} 0 {}\n", place_of(ends.first), place_of(ends.second), count);
    }
    return text;
  }

 private:
  using Place = std::optional<ElfAddress>;  // Empty outside the module.

  // BOLT numbers the local symbols of each name from 1, in order of address.
  void name_functions() {
    std::map<std::string_view, unsigned> namesakes;
    for (const FunctionSymbol& symbol : code_.binary().functions()) {
      if (symbol.is_plt_stub || symbol.is_unnamed || !is_plain_symbol(symbol.name)) continue;
      names_[&symbol] = symbol.is_local
                            ? fmt::format("{}/{}", symbol.name, ++namesakes[symbol.name])
                            : symbol.name;
    }
  }

  std::string place_of(Place place) const {
    const auto named = names_.find(place ? code_.binary().function_at(*place) : nullptr);
    if (named == names_.end()) return "0 [unknown] 0";
    return fmt::format("1 {} {:x}", named->second, *place - named->first->range.start);
  }

  void add(Place from, Place to, uint64_t count) {
    if (count == 0) return;
    edges_[{from, to}] += count;
    if (to) arrivals_[*to] += count;
  }

  void add_counted_edges(const Step& step) {
    if (!step.has_direct_target()) {
      for (const ExecutedCode::Target& target : code_.targets_of(step.address)) {
        add(step.address, target.address, target.count);
      }
      return;
    }
    const uint64_t taken = code_.times_taken(step);
    add(step.address, step.target, taken);
    add(step.address, step.end(), code_.runs_of(step.address) - taken);
  }

  // Whatever no counted edge explains came from the instruction before, from another module, or
  // through a jump table. Several tables in one function share that by how often each was used.
  void add_other_edges(const ExecutedCode::Body& body) {
    std::vector<const Step*> tables;
    long double table_runs = 0;
    for (const Step& step : body.steps) {
      const uint64_t runs = code_.runs_of(step.address);
      if (step.flow != Flow::IndirectJump || runs == 0 || !code_.targets_of(step.address).empty())
        continue;
      tables.push_back(&step);
      table_runs += runs;
    }
    const Step* previous = nullptr;
    for (const Step& step : body.steps) {
      const Step* before = std::exchange(previous, &step);
      const uint64_t runs = code_.runs_of(step.address);
      const auto arrived = arrivals_.find(step.address);
      uint64_t rest = runs - (arrived != arrivals_.end() ? std::min(runs, arrived->second) : 0);
      if (before == nullptr) {
        add(std::nullopt, step.address, rest);
        continue;
      }
      const bool falls_through = before->continues() && before->flow != Flow::Branch;
      const uint64_t fallen = falls_through ? std::min(rest, code_.runs_of(before->address)) : 0;
      rest -= fallen;
      // BOLT rejects an edge into what it takes for the middle of a block, as after setjmp.
      const bool starts_block = arrived != arrivals_.end() || (rest > 0 && !tables.empty());
      if (starts_block) add(before->address, step.address, fallen);
      for (size_t index = 0; rest > 0 && index < tables.size(); ++index) {
        const ElfAddress jump = tables[index]->address;
        add(jump, step.address, static_cast<uint64_t>(code_.runs_of(jump) / table_runs * rest));
      }
    }
  }

  const ExecutedCode& code_;
  std::unordered_map<const FunctionSymbol*, std::string> names_;
  std::map<std::pair<Place, Place>, uint64_t> edges_;
  std::unordered_map<ElfAddress, uint64_t> arrivals_;
};

}  // namespace

Feedback write_bolt(const FeedbackInput& input) {
  const Recording& recording = input.profile.recording;
  if (recording.shown != recording.find_blocks()) {
    throw Error("--format bolt needs the counts of branches; record with --blocks");
  }
  const ModuleId module = module_for_feedback(input);
  const std::shared_ptr<Binary> binary = recorded_binary(input, module).or_throw();
  const std::string& path = binary->path();
  if (binary->word_size() != 8) throw Error("BOLT does not rewrite i386 code, such as {}", path);
  if (!binary->has_section(".symtab")) throw Error("BOLT needs symbols, and {} is stripped", path);
  const ExecutedCode code(input.profile, module, binary);
  if (code.bodies().empty()) throw Error("no block of {} was counted", path);
  Feedback feedback{BoltWriter(code).write()};
  if (!binary->has_section(".rela.text")) {
    feedback.notes.push_back(fmt::format(
        "BOLT can move the functions of {} only if it is linked with -Wl,--emit-relocs", path));
  }
  return feedback;
}

}  // namespace sprof
