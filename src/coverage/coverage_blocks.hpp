#pragma once

#include <span>
#include <vector>

#include "arch/x86/instruction.hpp"
#include "profile/coverage/coverage_flow.hpp"
#include "symbols/binary.hpp"

namespace sprof {

// Instructions that run one after another, unless one faults. A call ends a block.
struct CodeBlock {
  ElfAddress start;
  ElfAddress last;                 // Instruction.
  Flow exit = Flow::Next;          // Every kind of call is Flow::Call here.
  bool is_entered_alone = true;    // False if it runs exactly as often as the block before.
  bool may_join_previous = false;  // Split off only in case a jump table leads here.
  std::optional<uint32_t> target;  // A block of the same function.
  std::optional<SourcePosition> branch_line;
  std::vector<SourcePosition> lines;
  size_t point = 0;  // For the plan: which counter it has.
};

struct CodeBlocks {
  std::vector<CodeBlock> blocks;
  std::vector<LineTable::Statement> misplaced;  // Those that begin at no instruction.
};

// Unoptimised code is split as gcov splits it, so that lines get the same counts. In optimised
// code, where statements of many lines are interleaved, each statement is a block.
class BlockSplitter {
 public:
  explicit BlockSplitter(Binary& binary);

  CodeBlocks split(const FunctionSymbol& function,
                   std::span<const LineTable::Statement> statements);

 private:
  Binary& binary_;
  std::vector<ElfAddress> returns_from_cold_parts_;  // Sorted.
};

}  // namespace sprof
