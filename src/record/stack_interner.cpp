#include "record/stack_interner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "record/profile_builder.hpp"

namespace sprof {
namespace {

// docs/clocks.md and sprof-run(1) state these.
constexpr size_t kMostTreeFrames = 5'000'000;
constexpr size_t kMostWrittenFrames = 100'000'000;
constexpr size_t kFramesKeptAtTheLimit = 64;
constexpr size_t kPercentPerHalving = 4;  // Of a limit, beyond it.

StackId root_of_stack(ProfileBuilder& builder, bool is_cut) {
  return is_cut ? builder.with_marker(kEmptyStack, Marker::Truncated) : kEmptyStack;
}

std::optional<StackId> find_stack(ProfileBuilder& builder, std::span<const Frame> frames,
                                  bool is_cut) {
  std::optional<StackId> stack = root_of_stack(builder, is_cut);
  for (auto frame = frames.rbegin(); stack && frame != frames.rend(); ++frame) {
    stack = builder.profile().stacks.find(*stack, builder.location(*frame));
  }
  return stack;
}

}  // namespace

size_t StackInterner::frames_to_keep(size_t tree_frames) const {
  const size_t percent =
      std::max(tree_frames * 100 / kMostTreeFrames, written_frames_ * 100 / kMostWrittenFrames);
  if (percent < 100) return SIZE_MAX;
  size_t kept = kFramesKeptAtTheLimit;
  for (size_t halvings = (percent - 100) / kPercentPerHalving; halvings > 0 && kept > 1;
       --halvings) {
    kept /= 2;
  }
  return kept;
}

StackId StackInterner::intern(ProfileBuilder& builder, std::span<const Frame> frames, bool is_cut) {
  const size_t kept = frames_to_keep(builder.profile().stacks.size());
  last_depth_ = frames.size();
  if (frames.size() <= kept) return intern_whole(builder, frames, is_cut);
  if (written_frames_ < kMostWrittenFrames || frames.size() <= kFramesKeptAtTheLimit) {
    if (const auto known = find_stack(builder, frames, is_cut)) return *known;
  }
  ++shortened_;
  last_depth_ = kept;
  StackId stack = root_of_stack(builder, true);
  if (kept > 1) {
    stack = builder.with_marker(builder.with_frames(stack, frames.last(kept / 2)),
                                Marker::FramesLeftOut);
  }
  return builder.with_frames(stack, frames.first(kept - kept / 2));
}

StackId StackInterner::intern_whole(ProfileBuilder& builder, std::span<const Frame> frames,
                                    bool is_cut) {
  StackId stack = root_of_stack(builder, is_cut);
  if (stack != std::exchange(previous_root_, stack)) previous_frames_.clear();
  auto frame = std::mismatch(frames.rbegin(), frames.rend(), previous_frames_.begin(),
                             previous_frames_.end())
                   .first;
  previous_frames_.resize(static_cast<size_t>(frame - frames.rbegin()));
  previous_stacks_.resize(previous_frames_.size());
  if (!previous_stacks_.empty()) stack = previous_stacks_.back();
  for (; frame != frames.rend(); ++frame) {
    stack = builder.profile().stacks.push(stack, builder.location(*frame));
    previous_frames_.push_back(*frame);
    previous_stacks_.push_back(stack);
  }
  return stack;
}

std::optional<std::string> StackInterner::note() const {
  if (shortened_ == 0) return std::nullopt;
  return fmt::format(
      "{} stacks were shortened at the limit on memory for stacks ({} million distinct frames, or "
      "{} million in all); self times are right, but callers' totals are too low; lower -F, or "
      "split the recording with --every",
      shortened_, kMostTreeFrames / 1'000'000, kMostWrittenFrames / 1'000'000);
}

}  // namespace sprof
