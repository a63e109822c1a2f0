#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace sprof {

// A DWARF expression of the kind that call frame information holds.
struct CfiExpression {
  struct Operation {
    uint8_t opcode = 0;
    uint64_t first = 0;
    uint64_t second = 0;
    uint64_t position = 0;  // In the encoded expression, for branches.
  };

  // Each gives nothing for what is not known.
  struct Machine {
    unsigned word_size = 8;
    uint64_t cfa = 0;
    std::function<std::optional<uint64_t>(unsigned number)> read_register;
    std::function<std::optional<uint64_t>(uint64_t address)> read_word;
  };

  static CfiExpression register_plus(unsigned number, int64_t offset);
  CfiExpression dereferenced() const;

  std::optional<uint64_t> evaluate(const Machine& machine) const;

  std::vector<Operation> operations;
};

// How to recover the caller's registers at one instruction.
struct CfiRow {
  static constexpr unsigned kRegisterCount = 17;

  struct Recovery {
    enum class Kind : uint8_t { Undefined, Unchanged, AtCfaOffset, AtExpression, IsExpression };
    Kind kind = Kind::Undefined;
    int64_t offset = 0;
    CfiExpression expression;
  };

  // The canonical frame address is a register plus an offset, unless there is an expression.
  unsigned cfa_register = 0;
  int64_t cfa_offset = 0;
  std::optional<CfiExpression> cfa_expression;
  std::array<Recovery, kRegisterCount> registers;  // By DWARF number.
  unsigned return_register = 0;
  bool is_signal_frame = false;
};

}  // namespace sprof
