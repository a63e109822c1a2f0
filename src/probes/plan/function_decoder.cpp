#include "probes/plan/function_decoder.hpp"

#include <set>

namespace sprof {
namespace {

class FunctionDecoder {
 public:
  FunctionDecoder(const Binary& binary, ElfRange body, ElfAddress limit)
      : abi_(abi_of_word_size(binary.word_size())), body_(body) {
    const auto bytes = binary.bytes_at(body.start);
    bytes_ = bytes.first(std::min<size_t>(bytes.size(), limit - body.start));
  }

  // Hand-written code may have data or zeros between its instructions. A plain sweep then falls out
  // of step, and sees instructions, even returns, in the middle of real ones.
  DecodedFunction decode() const {
    DecodedFunction swept = sweep({});
    if (swept.is_complete && !has_jump_into_step(swept.steps)) return swept;
    return sweep(follow_control_flow());
  }

 private:
  std::optional<Instruction> instruction_at(ElfAddress address) const {
    if (address - body_.start >= bytes_.size()) return std::nullopt;
    return decode_instruction(abi_, address, bytes_.subspan(address - body_.start));
  }

  // What collides with a known start of an instruction is skipped.
  DecodedFunction sweep(const std::set<ElfAddress>& starts) const {
    DecodedFunction result;
    constexpr size_t kUsualLength = 4;
    result.steps.reserve(bytes_.size() / kUsualLength);
    bool has_hole = false;
    bool has_indirect_jump = false;
    ElfAddress address = body_.start;
    while (true) {
      const auto next = instruction_at(address);
      const auto later = starts.upper_bound(address);
      if (later != starts.end() && !starts.contains(address) && (!next || *later < next->end())) {
        has_hole = true;
        address = *later;
        continue;
      }
      if (!next || (address >= body_.end && !next->is_filler)) break;
      result.steps.emplace_back(*next);
      has_indirect_jump |= next->flow == Flow::IndirectJump;
      address = next->end();
    }
    // A jump table may lead to code that was read out of step.
    result.is_complete = address >= body_.end && !(has_hole && has_indirect_jump);
    return result;
  }

  bool has_jump_into_step(const std::vector<Step>& steps) const {
    return std::any_of(steps.begin(), steps.end(), [&](const Step& jump) {
      if (!jump.has_direct_target() || !body_.contains(jump.target)) return false;
      const auto found = std::partition_point(
          steps.begin(), steps.end(), [&](const Step& step) { return step.address < jump.target; });
      return found == steps.end() || found->address != jump.target;
    });
  }

  std::set<ElfAddress> follow_control_flow() const {
    std::set<ElfAddress> starts;
    for (std::vector<ElfAddress> pending{body_.start}; !pending.empty();) {
      const ElfAddress address = pending.back();
      pending.pop_back();
      if (!body_.contains(address) || !starts.insert(address).second) continue;
      const auto instruction = instruction_at(address);
      if (instruction && instruction->has_direct_target()) pending.push_back(instruction->target);
      if (instruction && instruction->continues()) pending.push_back(instruction->end());
    }
    return starts;
  }

  Abi abi_;
  ElfRange body_;
  std::span<const uint8_t> bytes_;
};

}  // namespace

DecodedFunction decode_function(const Binary& binary, ElfRange body, ElfAddress limit) {
  return FunctionDecoder(binary, body, limit).decode();
}

}  // namespace sprof
