#include "feedback/executed_code.hpp"

#include "load/renaming.hpp"
#include "probes/plan/function_decoder.hpp"

namespace sprof {

ExecutedCode::ExecutedCode(const Profile& profile, ModuleId module, std::shared_ptr<Binary> binary)
    : binary_(std::move(binary)),
      is_exact_(profile.recording.shown == profile.recording.find_blocks()) {
  const auto address_of = [&](LocationId id) -> std::optional<ElfAddress> {
    const Location& location = profile.locations[id];
    if (location.module != module) return std::nullopt;
    return link_time_address(*binary_, profile.modules[module], location.address);
  };
  std::map<ElfAddress, uint64_t> weights;
  for (const Sample& sample : profile.samples) {
    const int64_t weight =
        profile.recording.shows_wall_time() ? sample.values.cpu.count() : profile.weight_of(sample);
    if (weight == 0 || sample.stack == kEmptyStack) continue;
    if (const auto address = address_of(profile.stacks.leaf(sample.stack))) {
      weights[*address] += static_cast<uint64_t>(weight);
    }
  }
  for (const auto& [address, weight] : weights) {
    if (!bodies_.empty() && bodies_.back().symbol->range.contains(address)) continue;
    const FunctionSymbol* symbol = binary_->function_at(address);
    if (symbol == nullptr || symbol->is_plt_stub) continue;
    bodies_.push_back({symbol, decode_function(*binary_, symbol->range, symbol->range.end).steps});
    if (!is_exact_) estimate_runs(bodies_.back(), weights);
  }
  if (!is_exact_) return;
  runs_.insert(weights.begin(), weights.end());
  for (const Transfer& transfer : profile.transfers) {
    if (const auto from = address_of(transfer.from)) {
      targets_[*from].push_back({transfer.to, address_of(transfer.to), transfer.count});
    }
  }
}

std::set<ElfAddress> ExecutedCode::Body::jump_targets() const {
  std::set<ElfAddress> targets;
  for (const Step& step : steps) {
    if (step.is_direct_jump()) targets.insert(step.target);
  }
  return targets;
}

// A sample lands on whichever instruction is slow, but those of a block all run equally often.
void ExecutedCode::estimate_runs(const Body& body, const std::map<ElfAddress, uint64_t>& weights) {
  const std::set<ElfAddress> jump_targets = body.jump_targets();
  for (std::span<const Step> rest = body.steps; !rest.empty();) {
    size_t size = 1;
    while (size < rest.size() && !jump_targets.contains(rest[size].address) &&
           (rest[size - 1].flow == Flow::Next || rest[size - 1].is_call())) {
      ++size;
    }
    uint64_t weight = 0;
    for (auto each = weights.lower_bound(rest[0].address);
         each != weights.end() && each->first < rest[size - 1].end(); ++each) {
      weight += each->second;
    }
    for (const Step& step : rest.first(size)) runs_[step.address] = (weight + size - 1) / size;
    rest = rest.subspan(size);
  }
}

uint64_t ExecutedCode::runs_of(ElfAddress instruction) const {
  const auto found = runs_.find(instruction);
  return found != runs_.end() ? found->second : 0;
}

std::span<const ExecutedCode::Target> ExecutedCode::targets_of(ElfAddress instruction) const {
  const auto found = targets_.find(instruction);
  return found != targets_.end() ? std::span(found->second) : std::span<const Target>();
}

uint64_t ExecutedCode::times_taken(const Step& jump) const {
  if (jump.flow != Flow::Branch) return runs_of(jump.address);
  uint64_t taken = 0;
  for (const Target& target : targets_of(jump.address)) taken += target.count;
  return std::min(taken, runs_of(jump.address));
}

}  // namespace sprof
