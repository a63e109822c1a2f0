#include "unwind/unwinder.hpp"

#include "unwind/libunwind_walker.hpp"
#include "unwind/stack_walker.hpp"

namespace sprof {
namespace {

class RuleUnwinder : public Unwinder {
 public:
  explicit RuleUnwinder(UnwindMethod method) : method_(method) {}

  Walk walk(const Snapshot& snapshot, const CodeMap& code, std::vector<Frame>& frames) override {
    return walk_stack(method_, rules_, snapshot, code, frames);
  }

 private:
  UnwindMethod method_;
  RuleCache rules_;
};

}  // namespace

std::unique_ptr<Unwinder> Unwinder::create(UnwindMethod method) {
  if (method == UnwindMethod::Libunwind) return create_libunwind_walker();
  return std::make_unique<RuleUnwinder>(method);
}

}  // namespace sprof
