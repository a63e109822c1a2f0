#include "probes/plan/ifunc_resolver.hpp"

#include "probes/plan/code_analysis.hpp"
#include "probes/plan/function_decoder.hpp"

namespace sprof {
namespace {

constexpr const char* kPicksFromTable = "its ifunc resolver picks from a table";
constexpr const char* kPicksElsewhere = "its ifunc resolver may pick another module's function";

class ResolverReader {
 public:
  explicit ResolverReader(Binary& binary)
      : binary_(binary), has_fixed_address_(binary.span().start.value != 0) {}

  void read(ElfRange resolver, int depth) {
    const std::vector<Step> steps = decode_function(binary_, resolver, resolver.end).steps;
    std::optional<ElfAddress> got;
    for (size_t index = 0; index < steps.size(); ++index) {
      const Step& step = steps[index];
      if (!got && binary_.word_size() == 4) got = computed_base(steps, index);
      if (step.has_direct_target()) {
        const FunctionSymbol* helper = function_starting(step.target);
        if (helper != nullptr && depth > 0 && !resolver.contains(step.target)) {
          read(helper->range, depth - 1);
        }
      } else if (step.flow == Flow::Next) {
        read_operands(step, got);
      }
    }
  }

  std::set<ElfAddress> entries;
  Result<> are_all_known;

 private:
  const FunctionSymbol* function_starting(ElfAddress address) {
    const FunctionSymbol* function = binary_.function_at(address);
    const bool starts = function != nullptr && function->range.start == address;
    return starts && !function->is_plt_stub ? function : nullptr;
  }

  void read_operands(const Step& step, std::optional<ElfAddress> got) {
    if (step.rip_offset != 0) note_address(step.target);
    if (got && step.displacement != 0) {
      note_address(ElfAddress(static_cast<uint32_t>(got->value + step.displacement)));
    }
    if (!has_fixed_address_) return;
    note_address(ElfAddress(step.immediate));
    note_address(ElfAddress(step.displacement));
  }

  // It may be a function's, or that of a pointer to one: exported functions are reached through
  // the GOT, but any other such pointer may be one of many, or change.
  void note_address(ElfAddress address) {
    if (function_starting(address) != nullptr) return void(entries.insert(address));
    const auto pointer = binary_.pointer_at(address);
    if (binary_.is_in_plt(address) || pointer == ElfAddress()) {
      are_all_known = Failure(kPicksElsewhere);
    }
    if (!pointer || function_starting(*pointer) == nullptr) return;
    entries.insert(*pointer);
    if (!binary_.is_in_got(address)) are_all_known = Failure(kPicksFromTable);
  }

  Binary& binary_;
  bool has_fixed_address_;
};

}  // namespace

Result<std::set<ElfAddress>> find_implementations(Binary& binary, const FunctionSymbol& ifunc) {
  constexpr int kDeepestHelper = 2;
  if (ifunc.name.ends_with("gettimeofday") || ifunc.name == "time") {
    return Failure("it resolves into the vdso");
  }
  ResolverReader reader(binary);
  reader.read(ifunc.range, kDeepestHelper);
  if (!reader.are_all_known) return reader.are_all_known.failure();
  if (reader.entries.empty()) return Failure(kPicksFromTable);
  return std::move(reader.entries);
}

}  // namespace sprof
