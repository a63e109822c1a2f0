// ModulePatch::build: which instruction gets which probe, and what has to be refused.
#include <unordered_set>

#include "arch/x86/stub_assembler.hpp"
#include "probes/plan/basic_blocks.hpp"
#include "probes/plan/flag_liveness.hpp"
#include "probes/plan/probe_sites.hpp"

namespace sprof {
namespace {

constexpr uint32_t kNoIndex = ModulePatch::kNone;

std::vector<ElfAddress> addresses_in(Binary& binary, const PatchRequest& request) {
  std::vector<ElfAddress> wanted = request.points.instructions;
  wanted.insert(wanted.end(), request.points.entries.begin(), request.points.entries.end());
  for (const FunctionProbe& function : request.functions) wanted.push_back(function.entry);
  for (const auto& [address, hook] : request.hooks) wanted.push_back(address);
  for (const auto& [address, call] : request.allocator_calls) wanted.push_back(address);
  if (!request.counts_blocks) return wanted;
  for (const FunctionSymbol& function : binary.functions()) wanted.push_back(function.range.start);
  return wanted;
}

// A loop back to the entry is not a call, nor is a function's way into a part split off it.
bool stays_in_call(const Routine& routine, const Step& step) {
  const auto part = std::find_if(routine.parts.begin(), routine.parts.end(),
                                 [&](ElfRange range) { return range.start == step.target; });
  if (part == routine.parts.end()) return step.is_direct_jump() && step.target <= step.address;
  return step.is_direct_jump() ||
         (part != routine.parts.begin() && routine.parts.front().contains(step.address));
}

class PatchPlanner {
 public:
  PatchPlanner(Binary& binary, const PatchRequest& request)
      : request_(request), analysis_(binary, addresses_in(binary, request)) {
    for (const FunctionProbe& function : request.functions) patch_.functions.push_back({function});
    patch_.has_point_counts = request.points.with_counts;
  }

  ModulePatch plan() {
    do {
      list_sites();
      move_code();
    } while (note_breakpoints());
    list_overwrites();
    list_one_shots();
    // Only with blocks has every routine been decoded.
    const auto barriers = request_.counts_blocks ? flag_barriers_of(analysis_) : FlagBarriers();
    write_stubs(analysis_, sites_, barriers, patch_);
    const auto by_address = [](const auto& a, const auto& b) { return a.address < b.address; };
    std::sort(patch_.branches.begin(), patch_.branches.end(), by_address);
    for (auto& [address, reason] : refused_) patch_.refused_points.push_back({address, reason});
    return std::move(patch_);
  }

 private:
  Result<> can_probe(ElfAddress address, bool must_move) {
    Routine* routine = analysis_.routine_at(address);
    if (routine == nullptr || !routine->contains(address))
      return Failure("it is outside every function");
    const Step* step = routine->step_at(address);
    if (step == nullptr) return Failure("its code cannot be decoded");
    if (step->address != address) return Failure("it is in the middle of an instruction");
    if (step->is_read) return Failure("the program reads its code as data");
    if (must_move && !can_be_copied(analysis_, *step))
      return Failure("its instruction cannot be moved");
    return {};
  }

  ProbeSite& site_at(ElfAddress address) {
    Step* step = analysis_.step_starting(address);
    step->needs_probe = !step->is_padding;
    return sites_[*step];
  }

  void list_sites() {
    sites_ = {};
    patch_.counter_count = 0;
    patch_.branches.clear();
    for (Routine& routine : analysis_.routines()) {
      for (Step& step : routine.steps) {
        step.needs_probe = step.is_moved = false;
        step.site = 0;
      }
    }
    for (const auto& [address, hook] : request_.hooks) {
      if (can_probe(address, true)) site_at(address).hook = hook;
    }
    for (const auto& [address, call] : request_.allocator_calls) {
      if (can_probe(address, true)) site_at(address).allocator_call = call;
    }
    for (auto& function : patch_.functions) {
      if (function.result) add_function(function);
    }
    if (request_.points.with_counts) add_counters();
    if (request_.counts_blocks) add_blocks();
    for (Routine& routine : analysis_.routines()) add_loops(routine);
  }

  void add_function(ModulePatch::FunctionOutcome& function) {
    const FunctionProbe& probe = function.probe;
    function.result = can_probe(probe.entry, true);
    if (!function.result) return;
    const Routine& routine = *analysis_.routine_at(probe.entry);
    function.parts = routine.parts;
    if (probe.is_timed && !add_exits(routine, probe.id)) {
      function.result = Failure("not all of its returns can be found and moved");
      return;
    }
    ProbeSite& site = site_at(probe.entry);
    site.entered = probe.id;
    site.entry_is_timed = probe.is_timed;
  }

  bool may_leave(const Routine& routine, const Step& step) {
    if (!step.is_reached) return false;
    if (step.is_direct_jump()) return !routine.contains(step.target);
    return step.flow == Flow::Return ||
           (step.flow == Flow::IndirectJump && is_frameless_at(analysis_.binary(), step.address));
  }

  bool add_exits(const Routine& routine, ProbeId id) {
    if (routine.is_undecodable) return false;
    std::vector<ElfAddress> exits;
    for (const Step& step : routine.steps) {
      if (!may_leave(routine, step)) continue;
      const auto bytes = analysis_.binary().bytes_at(step.address);
      if (!step.is_movable || (step.flow == Flow::IndirectJump &&
                               !StubAssembler::can_reuse_operand(analysis_.abi(), bytes))) {
        return false;
      }
      exits.push_back(step.address);
    }
    for (const ElfAddress address : exits) site_at(address).left = id;
    return true;
  }

  bool admits_point(ElfAddress address) {
    const Result<> result = can_probe(address, request_.points.with_counts);
    if (!result) refused_[address] = result.reason();
    return bool(result);
  }

  uint32_t counter_in(uint32_t& slot) {
    if (slot == kNoIndex) slot = patch_.counter_count++;
    return slot;
  }

  template <typename Place>
  void for_each_point(Place place) {
    const auto visit = [&](const std::vector<ElfAddress>& addresses,
                           std::vector<ModulePatch::Point>& points, uint32_t ProbeSite::*slot) {
      points.assign(addresses.size(), {});
      for (size_t index = 0; index < addresses.size(); ++index) {
        if (admits_point(addresses[index])) points[index] = place(addresses[index], slot);
      }
    };
    visit(request_.points.instructions, patch_.instruction_points, &ProbeSite::counter);
    visit(request_.points.entries, patch_.entry_points, &ProbeSite::entry_counter);
  }

  void add_counters() {
    for_each_point([&](ElfAddress address, uint32_t ProbeSite::*slot) {
      counted_.insert(analysis_.routine_at(address));
      return ModulePatch::Point{counter_in(site_at(address).*slot)};
    });
    for (const Routine& routine : analysis_.routines()) {
      if (!counted_.contains(&routine) || routine.is_undecodable) continue;
      for (const Step& step : routine.steps) {
        if (step.flow != Flow::Branch || !step.is_reached || !step.is_movable) continue;
        ProbeSite& site = site_at(step.address);
        patch_.branches.push_back({step.address, counter_in(site.taken_counter)});
        counter_in(site.not_taken_counter);
      }
    }
  }

  void add_blocks() {
    patch_.blocks.clear();
    patch_.call_sites.clear();
    patch_.uncounted_functions.clear();
    for (const Routine& routine : analysis_.routines()) {
      const ElfAddress entry = routine.parts.front().start;
      if (analysis_.binary().is_in_plt(entry)) continue;
      const Result<std::vector<BasicBlock>> blocks = basic_blocks_of(routine);
      Result<> result = blocks ? Result<>() : blocks.failure();
      for (size_t index = 0; result && index < blocks->size(); ++index) {
        result = can_probe((*blocks)[index].front().address, true);
      }
      if (!result) {
        patch_.uncounted_functions[result.reason()].push_back(entry);
        continue;
      }
      counted_.insert(&routine);
      for (const BasicBlock block : *blocks) add_block(routine, block);
    }
  }

  void add_block(const Routine& routine, BasicBlock steps) {
    const Step& last = steps.back();
    ModulePatch::Block& block = patch_.blocks.emplace_back();
    block.range = {steps.front().address, last.end()};
    block.counter = counter_in(site_at(block.range.start).counter);
    if (last.flow == Flow::Branch && last.is_movable) {
      // A block that only this branch falls into has counted that already.
      const Step* next = routine.step_at(last.end());
      const bool is_only_way = next != nullptr && routine.contains(next->address) &&
                               next->is_reached && !next->is_barrier();
      block.not_taken_counter = counter_in(is_only_way ? site_at(last.end()).counter
                                                       : site_at(last.address).not_taken_counter);
    }
    const bool is_indirect_call = last.flow == Flow::IndirectCall ||
                                  (last.flow == Flow::IndirectJump && may_leave(routine, last));
    if (is_indirect_call && last.is_movable &&
        StubAssembler::can_reuse_operand(analysis_.abi(),
                                         analysis_.binary().bytes_at(last.address))) {
      site_at(last.address).call_site =
          request_.first_call_site + ProbeId(patch_.call_sites.size());
      patch_.call_sites.push_back(last.address);
    }
  }

  void add_loops(Routine& routine) {
    for (const Step& step : routine.steps) {
      if (!step.has_direct_target() || !routine.contains(step.target)) continue;
      const ProbeSite* target = sites_.find(routine.step_starting(step.target));
      if (target == nullptr || !step.is_movable || !step.is_reached) continue;
      const bool counts_calls = target->entered != 0 || target->entry_counter != kNoIndex;
      if (!counts_calls || !stays_in_call(routine, step)) continue;
      site_at(step.address).stays_in_call = true;
      if (step.target <= step.address) looping_.insert(&routine);
    }
  }

  void move_code() {
    std::unordered_set<const Routine*> chosen = counted_;
    for (const auto& function : patch_.functions) {
      if (function.result) chosen.insert(analysis_.routine_at(function.probe.entry));
    }
    std::vector<const Routine*> breakpoints_only;
    for (Routine& routine : analysis_.routines()) {
      if (std::none_of(routine.steps.begin(), routine.steps.end(),
                       [](const Step& step) { return step.needs_probe; })) {
        continue;
      }
      MoveStyle style = counted_.contains(&routine) ? MoveStyle::Whole : MoveStyle::Windows;
      if (request_.style == ProbeStyle::Breakpoint && chosen.contains(&routine)) {
        breakpoints_only.push_back(&routine);
        // Moved as a whole, a loop back to the entry turns without a trap.
        style = looping_.contains(&routine) ? MoveStyle::Whole : MoveStyle::Breakpoints;
      }
      choose_moves(analysis_, routine, style);
    }
    patch_.patch_sites = place_patch_sites(analysis_, breakpoints_only);
  }

  // Gives whether a function was refused for it, so that the plan must be made again.
  bool note_breakpoints() {
    std::unordered_set<const Routine*> trapping;
    for (const PatchSite& site : patch_.patch_sites) {
      if (site.kind == PatchSite::Kind::Breakpoint)
        trapping.insert(analysis_.routine_at(site.address));
    }
    bool has_refused = false;
    for (auto& function : patch_.functions) {
      if (!function.result) continue;
      function.has_breakpoint = trapping.contains(analysis_.routine_at(function.probe.entry));
      if (!function.has_breakpoint || request_.style != ProbeStyle::Jump) continue;
      function.result =
          Failure("there is no room for a jump (--probe auto would use a breakpoint)");
      has_refused = true;
    }
    return has_refused;
  }

  void list_overwrites() {
    auto& overwrites = patch_.overwrites;
    for (uint32_t index = 0; index < patch_.patch_sites.size(); ++index) {
      const PatchSite& site = patch_.patch_sites[index];
      if (site.kind == PatchSite::Kind::Jump) {
        overwrites.push_back({{site.address, site.address + kJumpSize}, index});
      } else if (site.kind == PatchSite::Kind::ShortJump) {
        overwrites.push_back({{site.address, site.address + kShortJumpSize}, index});
        overwrites.push_back({{site.trampoline, site.trampoline + kJumpSize}, index});
      }
    }
    std::sort(overwrites.begin(), overwrites.end(), [](const auto& left, const auto& right) {
      return left.range.start < right.range.start;
    });
  }

  // Where the instruction has moved for another probe's sake, a counter in the copy stands in.
  void list_one_shots() {
    auto one_shots = std::make_shared<std::vector<BytePatch>>();
    patch_.one_shots = one_shots;
    if (request_.points.with_counts) return;
    const auto stays = [&](ElfAddress address) {
      return !analysis_.step_starting(address)->is_moved && patch_.overwrite_at(address) == nullptr;
    };
    std::vector<ElfAddress> addresses;
    for_each_point([&](ElfAddress address, uint32_t ProbeSite::*) {
      if (stays(address)) addresses.push_back(address);
      return ModulePatch::Point{};
    });
    std::sort(addresses.begin(), addresses.end());
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
    for (const ElfAddress address : addresses) {
      one_shots->push_back({address, analysis_.binary().bytes_at(address).front(), kInt3});
    }
    for_each_point([&](ElfAddress address, uint32_t ProbeSite::*slot) {
      const BytePatch* one_shot = patch_.one_shot_at(address);
      if (one_shot == nullptr) {
        return ModulePatch::Point{counter_in(sites_[*analysis_.step_starting(address)].*slot)};
      }
      return ModulePatch::Point{kNoIndex, static_cast<uint32_t>(one_shot - one_shots->data())};
    });
  }

  const PatchRequest& request_;
  CodeAnalysis analysis_;
  ModulePatch patch_;
  ProbeSites sites_;
  std::unordered_set<const Routine*> counted_;
  std::unordered_set<const Routine*> looping_;
  std::map<ElfAddress, std::string> refused_;
};

}  // namespace

ModulePatch ModulePatch::build(Binary& binary, const PatchRequest& request) {
  return PatchPlanner(binary, request).plan();
}

}  // namespace sprof
