#include "unwind/function_bounds.hpp"

#include <algorithm>
#include <unordered_set>

#include "arch/x86/instruction.hpp"
#include "symbols/range_index.hpp"

namespace sprof {
namespace {

// Decoding holds up the recording, by about 0.1 s a megabyte.
constexpr uint64_t kMostInferredBytes = 4 << 20;

// Instructions that follow each other, up to one after which another function could begin.
struct CodeRun {
  ElfRange range;
  bool ends_in_call = false;  // Which may never return.
  bool is_padded = false;
  std::vector<ElfAddress> branches;  // Conditional ones, which seldom leave a function.
  std::vector<ElfAddress> jumps;
};

class FunctionFinder {
 public:
  explicit FunctionFinder(Binary& binary)
      : binary_(binary), abi_(abi_of_word_size(binary.word_size())) {}

  std::vector<ElfRange> find() {
    const std::vector<ElfRange> gaps = binary_.code_outside_functions();
    uint64_t size = 0;
    for (const ElfRange gap : gaps) size += gap.size();
    if (size > kMostInferredBytes || binary_.was_overwritten()) return {};
    entries_.insert(binary_.entry_point());
    std::vector<std::vector<CodeRun>> runs;
    runs.reserve(gaps.size());
    for (const ElfRange gap : gaps) runs.push_back(decode(gap));
    for (const std::vector<CodeRun>& of_gap : runs) divide(of_gap);
    return std::move(functions_);
  }

 private:
  std::vector<CodeRun> decode(ElfRange gap) {
    std::vector<CodeRun> runs;
    bool is_open = false;
    const std::span<const uint8_t> bytes = binary_.bytes_at(gap.start);
    const ElfAddress end = gap.start + std::min<uint64_t>(gap.size(), bytes.size());
    for (ElfAddress at = gap.start; at < end;) {
      const auto instruction =
          decode_instruction(abi_, at, bytes.subspan(at - gap.start, end - at));
      const ElfAddress start = std::exchange(at, instruction ? instruction->end() : at + 1);
      if (!instruction || (!is_open && instruction->is_filler)) {
        if (!is_open && !runs.empty()) runs.back().is_padded = true;
        continue;
      }
      if (!is_open) runs.push_back({{start, start}});
      CodeRun& run = runs.back();
      run.range.end = at;
      note_targets(*instruction, run);
      run.ends_in_call = instruction->is_call();
      is_open = instruction->continues() && !run.ends_in_call;
    }
    return runs;
  }

  void note_targets(const Instruction& instruction, CodeRun& run) {
    if (instruction.is_direct_jump()) {
      (instruction.flow == Flow::Branch ? run.branches : run.jumps).push_back(instruction.target);
      labels_.insert(instruction.target);
    } else if (instruction.flow == Flow::Call || instruction.is_lea) {
      // i386 code calls the next instruction to learn its own address.
      if (instruction.target != instruction.end()) entries_.insert(instruction.target);
    }
  }

  // A function goes on while one of its branches leads further, but never past a known entry.
  void divide(std::span<const CodeRun> runs) {
    const auto is_entry = [&](const CodeRun& run) { return entries_.contains(run.range.start); };
    while (!runs.empty()) {
      const auto next = std::find_if(runs.begin() + 1, runs.end(), is_entry);
      divide_between_entries({runs.begin(), next});
      runs = {next, runs.end()};
    }
  }

  void divide_between_entries(std::span<const CodeRun> runs) {
    const ElfRange whole{runs.front().range.start, runs.back().range.end};
    ElfAddress reach;
    const CodeRun* previous = nullptr;
    for (const CodeRun& run : runs) {
      // Within a function, only the target of a jump is aligned.
      const bool is_returned_to = previous != nullptr && previous->ends_in_call &&
                                  (!previous->is_padded || labels_.contains(run.range.start));
      if (previous == nullptr || (!is_returned_to && reach < run.range.start)) {
        functions_.push_back(run.range);
      }
      for (const ElfAddress target : run.branches) {
        if (!whole.contains(target)) continue;
        reach = std::max(reach, target);
        join_back_to(target);
      }
      for (const ElfAddress target : run.jumps) {
        if (!whole.contains(target)) continue;
        // To the start of a run it may be a tail call.
        if (!std::ranges::binary_search(runs, target, {},
                                        [](const CodeRun& r) { return r.range.start; })) {
          reach = std::max(reach, target);
          join_back_to(target);
        }
      }
      functions_.back().end = run.range.end;
      previous = &run;
    }
  }

  // A case of a switch looks like a function until it jumps back into its own.
  void join_back_to(ElfAddress target) {
    while (target < functions_.back().start) functions_.pop_back();
  }

  Binary& binary_;
  Abi abi_;
  std::unordered_set<ElfAddress> entries_;  // Called, or with their address taken.
  std::unordered_set<ElfAddress> labels_;
  std::vector<ElfRange> functions_;
};

}  // namespace

std::optional<ElfAddress> function_start(Binary& binary, ElfAddress address) {
  const FunctionSymbol* known = binary.function_at(address);
  if (known != nullptr && !binary.may_hide_neighbours(*known)) return known->range.start;
  const ElfRange* guess = find_range(
      binary.inferred_functions([](Binary& each) { return FunctionFinder(each).find(); }), address);
  if (guess != nullptr) return guess->start;
  return known != nullptr ? std::optional(known->range.start) : std::nullopt;
}

}  // namespace sprof
