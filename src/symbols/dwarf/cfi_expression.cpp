#include <dwarf.h>

#include <algorithm>

#include "symbols/dwarf/cfi_row.hpp"

namespace sprof {
namespace {

constexpr unsigned kMostExpressionSteps = 1000;

class ExpressionStack {
 public:
  explicit ExpressionStack(unsigned word_size) : word_size_(word_size) {}

  // Values are kept sign-extended, so that comparisons work for both word sizes.
  void push(std::optional<uint64_t> value) {
    if (!value || size_ == values_.size()) return fail();
    values_[size_++] =
        word_size_ == 8 ? *value : static_cast<uint64_t>(int64_t{static_cast<int32_t>(*value)});
  }
  uint64_t peek(uint64_t depth) {
    if (depth < size_) return values_[size_ - 1 - depth];
    fail();
    return 0;
  }
  uint64_t pop() {
    const uint64_t value = peek(0);
    if (size_ > 0) --size_;
    return value;
  }
  uint64_t as_word(uint64_t value) const {
    return word_size_ == 8 ? value : static_cast<uint32_t>(value);
  }
  void fail() { has_failed_ = true; }
  bool has_failed() const { return has_failed_; }

 private:
  std::array<uint64_t, 32> values_{};
  size_t size_ = 0;
  unsigned word_size_;
  bool has_failed_ = false;
};

std::optional<uint64_t> apply_binary(uint8_t opcode, ExpressionStack& stack) {
  const uint64_t right = stack.pop();
  const uint64_t left = stack.pop();
  const auto order = static_cast<int64_t>(left) <=> static_cast<int64_t>(right);
  switch (opcode) {
    case DW_OP_and: return left & right;
    case DW_OP_or: return left | right;
    case DW_OP_xor: return left ^ right;
    case DW_OP_plus: return left + right;
    case DW_OP_minus: return left - right;
    case DW_OP_mul: return left * right;
    case DW_OP_shl: return left << (right & 63);
    case DW_OP_shr: return stack.as_word(left) >> (right & 63);
    case DW_OP_shra: return static_cast<int64_t>(left) >> (right & 63);
    case DW_OP_eq: return std::is_eq(order);
    case DW_OP_ne: return std::is_neq(order);
    case DW_OP_lt: return std::is_lt(order);
    case DW_OP_le: return std::is_lteq(order);
    case DW_OP_gt: return std::is_gt(order);
    case DW_OP_ge: return std::is_gteq(order);
    default: return std::nullopt;
  }
}

void apply(const CfiExpression::Operation& operation, const CfiExpression::Machine& machine,
           ExpressionStack& stack) {
  const auto push_register = [&](uint64_t number, uint64_t offset) {
    const std::optional<uint64_t> value = machine.read_register(static_cast<unsigned>(number));
    stack.push(value ? std::optional(*value + offset) : std::nullopt);
  };
  const unsigned opcode = operation.opcode;
  if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) return stack.push(opcode - DW_OP_lit0);
  if (opcode >= DW_OP_const1u && opcode <= DW_OP_consts) return stack.push(operation.first);
  if (opcode >= DW_OP_reg0 && opcode <= DW_OP_reg31) return push_register(opcode - DW_OP_reg0, 0);
  if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
    return push_register(opcode - DW_OP_breg0, operation.first);
  }
  switch (opcode) {
    case DW_OP_regx: return push_register(operation.first, 0);
    case DW_OP_bregx: return push_register(operation.first, operation.second);
    case DW_OP_call_frame_cfa: return stack.push(machine.cfa);
    case DW_OP_deref: return stack.push(machine.read_word(stack.as_word(stack.pop())));
    case DW_OP_plus_uconst: return stack.push(stack.pop() + operation.first);
    case DW_OP_neg: return stack.push(-stack.pop());
    case DW_OP_not: return stack.push(~stack.pop());
    case DW_OP_dup: return stack.push(stack.peek(0));
    case DW_OP_over: return stack.push(stack.peek(1));
    case DW_OP_pick: return stack.push(stack.peek(operation.first));
    case DW_OP_drop: stack.pop(); return;
    case DW_OP_swap: {
      const uint64_t top = stack.pop();
      const uint64_t second = stack.pop();
      stack.push(top);
      return stack.push(second);
    }
    case DW_OP_nop:
    case DW_OP_stack_value: return;
    default: return stack.push(apply_binary(operation.opcode, stack));
  }
}

}  // namespace

CfiExpression CfiExpression::register_plus(unsigned number, int64_t offset) {
  return {{{DW_OP_bregx, number, static_cast<uint64_t>(offset)}}};
}

CfiExpression CfiExpression::dereferenced() const {
  CfiExpression longer = *this;
  longer.operations.push_back({DW_OP_deref});
  return longer;
}

std::optional<uint64_t> CfiExpression::evaluate(const Machine& machine) const {
  ExpressionStack stack(machine.word_size);
  auto next = operations.begin();
  for (unsigned steps = 0; next != operations.end(); ++steps) {
    if (stack.has_failed() || steps == kMostExpressionSteps) return std::nullopt;
    const Operation& operation = *next++;
    if (operation.opcode != DW_OP_skip && operation.opcode != DW_OP_bra) {
      apply(operation, machine, stack);
    } else if (operation.opcode == DW_OP_skip || stack.pop() != 0) {
      const uint64_t target = operation.position + 3 + operation.first;
      next = std::find_if(operations.begin(), operations.end(),
                          [&](const Operation& other) { return other.position == target; });
    }
  }
  const uint64_t result = stack.as_word(stack.pop());
  return stack.has_failed() ? std::nullopt : std::optional(result);
}

}  // namespace sprof
