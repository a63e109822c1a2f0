#include <fmt/core.h>

#include <unordered_map>

#include "arch/x86/stub_assembler.hpp"
#include "base/progress.hpp"
#include "base/text.hpp"
#include "probes/plan/flag_liveness.hpp"
#include "probes/plan/probe_sites.hpp"

namespace sprof {
namespace {

class StubWriter {
 public:
  StubWriter(CodeAnalysis& analysis, const ProbeSites& sites, ModulePatch& patch)
      : analysis_(analysis), sites_(sites), patch_(patch), out_(analysis.abi()) {}

  void write(FlagBarriers of_module) {
    Progress progress(fmt::format("writing probes for {}", file_name(analysis_.binary().path())),
                      analysis_.routines().size());
    for (const Routine& routine : analysis_.routines()) {
      progress.step();
      routine_ = &routine;
      barriers_ = of_module;
      barriers_.indirect_jumps &= !routine.is_opaque;
      barriers_.calls |=
          starts_with_frame_setup(analysis_.abi(), bytes_at(routine.parts.front().start));
      for (size_t index = 0; index < routine.steps.size(); ++index) {
        if (routine.steps[index].is_moved) write_step(index);
      }
    }
    std::sort(patch_.moved.begin(), patch_.moved.end(),
              [](const auto& left, const auto& right) { return left.address < right.address; });
    for (const Pending& jump : jumps_) bind(jump);
    patch_.stubs = out_.finish();
  }

 private:
  struct Pending {
    StubAssembler::Link link;
    ElfAddress target;
    bool stays_in_call;
  };

  std::span<const uint8_t> bytes_at(ElfAddress at) const { return analysis_.binary().bytes_at(at); }

  void write_step(size_t index) {
    const Step& step = routine_->steps[index];
    const Step* next =
        routine_->adjoins_previous(index + 1) ? &routine_->steps[index + 1] : nullptr;
    const ProbeSite* found = sites_.find(&step);
    const ProbeSite site = found != nullptr ? *found : ProbeSite{};

    MovedInstruction moved{step.address, out_.offset(), 0, step.length, bytes_at(step.address)[0]};
    out_.mark(step.address, Origin::Stage::Before);
    write_probes(step, site);
    out_.mark(step.address, Origin::Stage::Probed);
    moved.probed = out_.offset();
    moved.is_patch_site = step.is_patch_site;
    moved.logs_at_once = site.entry_is_timed || (site.left != 0 && step.flow != Flow::Branch);
    moved.owns_next_byte =
        step.length > 1
            ? !step.is_split
            : next != nullptr && (next->is_padding || (next->is_moved && !next->is_patch_site));
    moved.is_safe_to_step = is_safe_to_step(step, moved.first_byte);
    moved.may_repeat = may_repeat(step);
    patch_.moved.push_back(moved);

    if (!write_copy(step, site) || (next != nullptr && next->is_moved)) return;
    out_.mark(step.end(), Origin::Stage::Before);
    jumps_.push_back({out_.jump(), step.end(), false});
  }

  void write_probes(const Step& step, const ProbeSite& site) {
    if (site.hook == Hook::Loader) out_.notify(StubRequest::LoaderChanged);
    if (site.hook == Hook::Sigaction) out_.notify(StubRequest::SigtrapAction);
    if (site.hook == Hook::Fork) out_.notify(StubRequest::Forking);
    if (site.hook == Hook::Prctl) out_.notify(StubRequest::Restricting);
    if (site.hook == Hook::SetIdentity) out_.notify(StubRequest::ChangingIdentity);
    if (site.hook == Hook::LockMemory) out_.notify(StubRequest::LockingMemory);
    if (site.hook == Hook::Madvise) out_.notify(StubRequest::DiscardingPages);
    if (site.hook == Hook::Exit) out_.notify(StubRequest::Exiting);
    if (site.allocator_call) out_.sample_allocator_call(*site.allocator_call);
    if (site.hook == Hook::Catch) out_.log_catch();
    if (site.entered != 0) out_.count_call(site.entered, site.entry_is_timed);
    if (site.hook == Hook::LongJump) out_.log_longjmp();
    increment(site.entry_counter, step.address);
    if (site.entered != 0 || site.entry_counter != ModulePatch::kNone) {
      past_entry_[step.address] = out_.offset();
    }
    increment(site.counter, step.address);
    if (site.call_site != 0) out_.count_target(site.call_site, step, bytes_at(step.address));
    if (site.left == 0 || step.flow == Flow::Branch) return;
    if (step.flow == Flow::IndirectJump) {
      out_.log_indirect_jump(site.left, step, bytes_at(step.address));
    } else {
      out_.log_exit(site.left);
    }
  }

  void increment(uint32_t counter, ElfAddress before) {
    if (counter == ModulePatch::kNone) return;
    out_.increment(counter, flags_are_live_at(*routine_, before, barriers_));
  }

  // Gives whether control runs off the end of the copy.
  bool write_copy(const Step& step, const ProbeSite& site) {
    switch (step.flow) {
      case Flow::Branch: write_branch(step, site); return true;
      case Flow::Jump: break;
      case Flow::Call:
        if (write_pc_thunk(step)) return true;
        out_.push_return_address(step);
        break;
      case Flow::IndirectCall:
        out_.push_return_address(step);
        out_.jump_as_called(step, bytes_at(step.address));
        return false;
      default:
        out_.copy(step, bytes_at(step.address));
        return step.flow != Flow::Return && step.flow != Flow::IndirectJump;
    }
    jumps_.push_back({out_.jump(), step.target, site.stays_in_call});
    return false;
  }

  bool write_pc_thunk(const Step& call) {
    const auto loaded = pc_thunk_register(analysis_.abi(), bytes_at(call.target));
    if (!loaded || sites_.find(analysis_.step_starting(call.target)) != nullptr) return false;
    out_.load_address(*loaded, call.end());
    return true;
  }

  void write_branch(const Step& step, const ProbeSite& site) {
    const bool has_probes = site.left != 0 || site.taken_counter != ModulePatch::kNone;
    const auto link = out_.branch(step, bytes_at(step.address), !has_probes);
    if (has_probes) {
      increment(site.taken_counter, step.target);
      if (site.left != 0) out_.log_exit(site.left);
    }
    jumps_.push_back({has_probes ? out_.jump() : link, step.target, site.stays_in_call});
    if (has_probes) out_.bind(link, out_.offset());
    increment(site.not_taken_counter, step.end());
  }

  void bind(const Pending& jump) {
    const auto past_entry = jump.stays_in_call ? past_entry_.find(jump.target) : past_entry_.end();
    if (past_entry != past_entry_.end()) {
      out_.bind(jump.link, past_entry->second);
    } else if (const MovedInstruction* moved = patch_.moved_at(jump.target)) {
      out_.bind(jump.link, moved->before);
    } else {
      out_.bind(jump.link, jump.target);
    }
  }

  CodeAnalysis& analysis_;
  const ProbeSites& sites_;
  ModulePatch& patch_;
  StubAssembler out_;
  const Routine* routine_ = nullptr;
  FlagBarriers barriers_;
  std::vector<Pending> jumps_;
  std::unordered_map<ElfAddress, uint32_t> past_entry_;
};

}  // namespace

void write_stubs(CodeAnalysis& analysis, const ProbeSites& sites, FlagBarriers of_module,
                 ModulePatch& patch) {
  StubWriter(analysis, sites, patch).write(of_module);
}

}  // namespace sprof
