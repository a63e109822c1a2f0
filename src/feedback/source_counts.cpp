#include "feedback/source_counts.hpp"

#include <cmath>
#include <cstdlib>
#include <set>

#include "base/error.hpp"
#include "feedback/block_flow.hpp"
#include "feedback/modules.hpp"
#include "symbols/libraries.hpp"

namespace sprof {
namespace {

constexpr int kFirstGccToReadDiscriminators = 13;
constexpr int kMostMergesUndone = 2;

// LLVM packs three numbers into a discriminator, each in 1, 7 or 14 bits. This takes off the next.
uint32_t take_packed_number(uint32_t& bits) {
  const uint32_t number = bits >> 1;
  const bool is_zero = (bits & 1) != 0;
  const bool is_long = (bits & 0x40) != 0;
  bits >>= is_zero ? 1 : is_long ? 14 : 7;
  return is_zero ? 0 : (number & 0x1f) | (is_long ? number >> 1 & 0xfe0 : 0);
}

bool is_from_gcc(const std::string& producer) {
  return producer.starts_with("GNU ");
}

// As in "GNU C++17 12.2.0 -O2".
int gcc_version_of(const std::string& producer) {
  const size_t space = producer.find(' ', sizeof "GNU");
  return space != std::string::npos ? static_cast<int>(std::strtol(&producer[space], nullptr, 10))
                                    : 0;
}

std::string without_suffix(const std::string& symbol) {
  return symbol.substr(0, symbol.find_first_of(".@"));
}

bool is_usable(const std::vector<CompilerPosition>& stack) {
  const auto is_nameless = [](const CompilerPosition& each) {
    return each.function.empty() || each.function.find('\n') != std::string::npos;
  };
  return !stack.empty() && stack.back().has_line && std::ranges::none_of(stack, is_nameless);
}

void add_callee(SourceCounts::Line& line, const std::string& name, uint64_t calls) {
  if (calls > 0 && is_plain_symbol(name)) line.callees[name] += calls;
}

class ModuleCounts {
 public:
  ModuleCounts(const Profile& profile, const ExecutedCode& code, Compiler compiler)
      : profile_(profile), code_(code), binary_(code.binary()), compiler_(compiler) {}

  // A function's cold part shares its lines. Its clones, and its namesakes in other files, add up.
  void add_to(std::map<std::string, SourceCounts>& functions) {
    std::map<ElfAddress, std::map<std::string, SourceCounts>> copies;
    for (const ExecutedCode::Body& body : code_.bodies()) {
      const FunctionSymbol& symbol = *body.symbol;
      add_body(body, copies[symbol.is_cold_part() ? symbol.original : symbol.range.start]);
    }
    for (const auto& copy : copies) {
      for (const auto& [name, counts] : copy.second) functions[name] += counts;
    }
  }

  size_t bodies_with_lines() const { return with_lines_; }
  size_t bodies_of_other_compiler() const { return of_other_compiler_; }
  bool has_discriminators() const { return has_discriminators_; }

 private:
  void add_body(const ExecutedCode::Body& body, std::map<std::string, SourceCounts>& functions) {
    const std::string producer = binary_.compiler_at(body.symbol->range.start);
    const bool is_ours = is_from_gcc(producer) == (compiler_ == Compiler::Gcc);
    keeps_discriminators_ = is_ours && (compiler_ == Compiler::Clang ||
                                        gcc_version_of(producer) >= kFirstGccToReadDiscriminators);
    lines_.assign(body.steps.size(), nullptr);
    const BlockFlow flow(code_, body);
    std::map<SourceCounts::Line*, std::map<BlockFlow::BlockId, uint64_t>> counts_by_block;
    auto jumps_by_block = counts_by_block;
    SourceCounts* function = nullptr;
    for (size_t index = 0; index < body.steps.size(); ++index) {
      const Step& step = body.steps[index];
      const uint64_t runs = code_.runs_of(step.address);
      // Without a sample, a line may still have run.
      if (runs == 0 && (step.is_filler || !code_.is_exact())) continue;
      const std::vector<CompilerPosition> stack = binary_.compiler_positions_at(step.address);
      if (!is_usable(stack)) continue;
      function = &functions[stack.front().function];
      SourceCounts* scope = function;
      for (size_t depth = 1; depth < stack.size(); ++depth) {
        scope = &scope->inlined[{position_of(stack[depth - 1]), stack[depth].function}];
      }
      lines_[index] = &scope->lines[position_of(stack.back())];
      if (runs == 0) continue;
      // From clang 19 on, the jump into merged code has the line of one of that code's origins.
      const bool is_lone = index == 0 || flow.block_of(index - 1) != flow.block_of(index);
      if (step.flow == Flow::Jump && !is_lone && body.symbol->range.contains(step.target) &&
          compiler_ == Compiler::Clang && code_.is_exact()) {
        jumps_by_block[lines_[index]][flow.block_of(index)] = runs * copies_made(stack.back());
        continue;
      }
      // Samples say nothing of the ways between blocks.
      uint64_t& count = counts_by_block[lines_[index]][code_.is_exact() ? flow.block_of(index) : 0];
      count = std::max(count, runs * copies_made(stack.back()));
    }
    counts_by_block.merge(jumps_by_block);  // For the lines that have nothing else.
    for (const auto& [line, counts] : counts_by_block) {
      line->count = std::max(line->count, flow.passes_through(counts));
    }
    if (function == nullptr) return;
    for (size_t index = 0; index < body.steps.size(); ++index) add_callees(body, index);
    ++with_lines_;
    of_other_compiler_ += is_ours ? 0 : 1;
    if (!body.symbol->is_cold_part()) function->entries += entries_into(body);
  }

  SourceCounts::Position position_of(const CompilerPosition& position) {
    uint32_t bits = keeps_discriminators_ ? position.discriminator : 0;
    has_discriminators_ |= bits != 0;
    return {position.line_offset, compiler_ == Compiler::Clang ? take_packed_number(bits) : bits};
  }

  // One turn of an unrolled or vectorised loop stands for this many of the source's.
  uint64_t copies_made(const CompilerPosition& position) const {
    if (!keeps_discriminators_ || compiler_ != Compiler::Clang) return 1;
    uint32_t bits = position.discriminator;
    take_packed_number(bits);
    return std::max(take_packed_number(bits), 1U);
  }

  uint64_t entries_into(const ExecutedCode::Body& body) const {
    const ElfAddress entry = body.symbol->range.start;
    uint64_t entries = code_.runs_of(entry);
    for (const Step& step : body.steps) {
      if (!code_.is_exact() || !step.is_direct_jump() || step.target != entry) continue;
      entries -= std::min(entries, code_.times_taken(step));
    }
    return entries;
  }

  // Empty unless a function starts there.
  std::string callee_at(ElfAddress address) const {
    const FunctionSymbol* symbol = binary_.function_at(address);
    const bool is_entry = symbol != nullptr && symbol->range.start == address &&
                          !symbol->is_cold_part() && !symbol->is_unnamed;
    if (!is_entry) return "";
    const std::vector<CompilerPosition> stack = binary_.compiler_positions_at(address);
    return stack.empty() ? without_suffix(symbol->name) : stack.front().function;
  }

  // gcc takes every callee that is listed for the target of an indirect call.
  void add_callees(const ExecutedCode::Body& body, size_t index) const {
    const Step& step = body.steps[index];
    if (step.has_direct_target()) {
      const bool is_call = step.is_call() || !body.symbol->range.contains(step.target);
      if (is_call && compiler_ == Compiler::Clang && lines_[index] != nullptr) {
        add_callee(*lines_[index], callee_at(step.target), code_.times_taken(step));
      }
      return;
    }
    for (const ExecutedCode::Target& target : code_.targets_of(step.address)) {
      const std::string name =
          target.address ? callee_at(*target.address)
                         : without_suffix(profile_.function_at(target.location).system_name);
      share_among_origins(body, index, name, static_cast<double>(target.count), kMostMergesUndone);
    }
  }

  // Calls that the compiler has merged into one have no line. The code that leads to it still has,
  // and sets up the arguments of each.
  void share_among_origins(const ExecutedCode::Body& body, size_t index, const std::string& callee,
                           double calls, int merges_left) const {
    for (; lines_[index] == nullptr; --index) {
      const ElfAddress address = body.steps[index].address;
      const double calls_per_run =
          calls / static_cast<double>(std::max<uint64_t>(code_.runs_of(address), 1));
      for (size_t from = 0; from < body.steps.size(); ++from) {
        const Step& jump = body.steps[from];
        if (!jump.is_direct_jump() || jump.target != address) continue;
        const double part = calls_per_run * static_cast<double>(code_.times_taken(jump));
        calls -= part;
        if (merges_left > 0 && part >= 1)
          share_among_origins(body, from, callee, part, merges_left - 1);
      }
      if (calls < 1 || index == 0 || !body.steps[index - 1].continues()) return;
    }
    add_callee(*lines_[index], callee, static_cast<uint64_t>(std::llround(calls)));
  }

  const Profile& profile_;
  const ExecutedCode& code_;
  Binary& binary_;
  Compiler compiler_;
  bool keeps_discriminators_ = false;       // In the body at hand.
  std::vector<SourceCounts::Line*> lines_;  // Of its instructions; null where one has none.
  bool has_discriminators_ = false;
  size_t with_lines_ = 0;
  size_t of_other_compiler_ = 0;
};

Result<> add_module(const FeedbackInput& input, ModuleId module, Compiler compiler,
                    std::map<std::string, SourceCounts>& functions,
                    std::vector<std::string>& notes) {
  const auto binary = recorded_binary(input, module);
  if (!binary) return binary.failure();
  const std::string& path = (*binary)->path();
  const char* flags = compiler == Compiler::Clang ? "-g -fdebug-info-for-profiling" : "-g";
  if (!(*binary)->has_line_table()) {
    return Failure("{} has no line table; build it with {}, and record that build", path, flags);
  }
  const ExecutedCode code(input.profile, module, *binary);
  ModuleCounts counts(input.profile, code, compiler);
  counts.add_to(functions);
  if (counts.bodies_with_lines() == 0) {
    return Failure("nothing was {} in code of {} that has lines",
                   code.is_exact() ? "counted" : "sampled", path);
  }
  if (2 * counts.bodies_of_other_compiler() > counts.bodies_with_lines()) {
    notes.push_back(fmt::format(
        "{} is mostly from another compiler, which inlines differently; for the best result record "
        "a build by {}, or use --format {}",
        path, compiler == Compiler::Clang ? "clang" : "gcc",
        compiler == Compiler::Clang ? "gcc-afdo" : "llvm-sample"));
  } else if (compiler == Compiler::Clang && !counts.has_discriminators()) {
    notes.push_back(fmt::format(
        "{} does not tell apart the blocks of one line; for the best result build it with "
        "-fdebug-info-for-profiling, and record again",
        path));
  }
  return {};
}

std::set<ModuleId> modules_with_weight(const Profile& profile) {
  std::set<ModuleId> modules;
  for (const Sample& sample : profile.samples) {
    if (sample.stack == kEmptyStack || profile.weight_of(sample) == 0) continue;
    modules.insert(profile.locations[profile.stacks.leaf(sample.stack)].module);
  }
  modules.erase(kNoModule);
  return modules;
}

}  // namespace

uint64_t SourceCounts::total() const {
  uint64_t sum = 0;
  for (const auto& line : lines) sum += line.second.count;
  for (const auto& call : inlined) sum += call.second.total();
  return sum;
}

SourceCounts& SourceCounts::operator+=(const SourceCounts& other) {
  entries += other.entries;
  for (const auto& [position, line] : other.lines) {
    lines[position].count += line.count;
    for (const auto& [name, calls] : line.callees) lines[position].callees[name] += calls;
  }
  for (const auto& [call, counts] : other.inlined) inlined[call] += counts;
  return *this;
}

std::map<std::string, SourceCounts> source_counts(const FeedbackInput& input, Compiler compiler,
                                                  std::vector<std::string>& notes) {
  const Profile& profile = input.profile;
  if (profile.recording.measure().unit_kind() == Unit::Bytes) {
    throw Error("a compiler needs to know what ran, which {} does not say; record with --blocks",
                profile.recording.measure().name);
  }
  std::map<std::string, SourceCounts> functions;
  std::set<ModuleId> others = modules_with_weight(profile);
  const ModuleId chosen = module_for_feedback(input);
  others.erase(chosen);
  add_module(input, chosen, compiler, functions, notes).or_throw();
  for (const ModuleId module : others) {
    if (!profile.modules[module].is_file() || is_system_binary(profile.modules[module].path))
      continue;
    if (const Result<> added = add_module(input, module, compiler, functions, notes); !added) {
      notes.push_back(
          fmt::format("{} is left out: {}", profile.module_name(module), added.reason()));
    }
  }
  if (profile.recording.shown != profile.recording.find_blocks()) {
    notes.emplace_back(
        "these counts are rough estimates from samples, and what had no sample is left out; record "
        "with --blocks for exact ones");
  }
  std::erase_if(functions, [](const auto& function) { return function.second.total() == 0; });
  return functions;
}

}  // namespace sprof
