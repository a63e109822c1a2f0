#include "runtimes/python/frame_chain.hpp"

#include <algorithm>
#include <unordered_set>

namespace sprof {
namespace {

// From 3.12, this owner and later ones mark the frames that the evaluator links in for itself.
constexpr uint8_t kOwnedByEvaluator = 3;
constexpr uint64_t kReferenceTags = 3;  // From 3.14, in the pointer to the code.
constexpr int64_t kBytesPerInstruction = 2;
constexpr size_t kMostLinks = 2 * kMostPythonFrames;

class FrameChain {
 public:
  FrameChain(const PythonLayout& layout, HeapReader& heap, std::vector<RawPythonFrame>& frames)
      : layout_(layout), heap_(heap), frames_(frames) {}

  // 3.10 has a call of the evaluator, with its cframe, for each frame. The two lists change a few
  // instructions apart, so their outer ends are what is sure to agree.
  void copy_with_a_cframe_each(uint64_t state) {
    if (!follow(heap_.get(state + layout_.thread_frame), 0)) frames_.emplace_back();
    std::vector<RuntimeAddress> anchors;
    uint64_t cframe = heap_.get(state + layout_.thread_cframe).value_or(0);
    while (const uint64_t outer = heap_.get(cframe + layout_.cframe_previous).value_or(0)) {
      anchors.emplace_back(std::exchange(cframe, outer));
      if (anchors.size() > kMostPythonFrames) break;
    }
    if (anchors.empty() || frames_.empty()) return;
    if (frames_.back().address != 0) {
      if (frames_.size() == anchors.size() + 1) frames_.erase(frames_.begin());
      if (anchors.size() == frames_.size() + 1) anchors.erase(anchors.begin());
      if (anchors.size() > frames_.size()) frames_.emplace_back();
    }
    for (size_t index = 0; index < frames_.size(); ++index) {
      frames_[index].anchor = anchors[std::min(index, anchors.size() - 1)];
    }
  }

  // In 3.11 and 3.12, the frames of each cframe lead to the current frame of the one before. A new
  // cframe is linked in before it is filled, so frames that lead elsewhere may be long dead.
  void copy_by_cframes(uint64_t state) {
    uint64_t cframe = heap_.get(state + layout_.thread_cframe).value_or(0);
    while (!is_full()) {
      const std::optional<uint64_t> outer = heap_.get(cframe + layout_.cframe_previous);
      if (outer == 0) return;
      const auto end = outer ? heap_.get(*outer + layout_.cframe_frame) : std::nullopt;
      if (!end || *outer == cframe) break;
      const size_t first = frames_.size();
      if (!follow(heap_.get(cframe + layout_.cframe_frame), *end)) {
        if (!is_full()) frames_.resize(first);
        frames_.emplace_back();
      }
      for (size_t index = first; index < frames_.size(); ++index) {
        frames_[index].anchor = RuntimeAddress(cframe);
      }
      cframe = *outer;
      ++links_;
    }
    if (frames_.empty() || frames_.back().address != 0) frames_.emplace_back();
  }

  // From 3.13 there is one list, and a frame on the C stack ends each call's part of it.
  void copy_by_entry_frames(uint64_t state) {
    if (!follow(heap_.get(state + layout_.thread_frame), 0) || anchored_ < frames_.size()) {
      frames_.emplace_back();
    }
  }

  RuntimeAddress first_entry_frame(uint64_t state) {
    uint64_t frame = heap_.get(state + layout_.thread_frame).value_or(0);
    for (; frame != 0 && !is_full(); ++links_) {
      if (is_entry_frame(frame)) return RuntimeAddress(frame);
      frame = heap_.get(frame + layout_.frame_previous).value_or(0);
    }
    return {};
  }

  // A list with a loop in it has been followed up to the limit.
  void cut_at_first_repeat() {
    if (!is_full()) return;
    std::unordered_set<uint64_t> seen;
    const auto repeat = std::ranges::find_if(frames_, [&](const RawPythonFrame& frame) {
      return frame.address != 0 && !seen.insert(frame.address).second;
    });
    if (repeat == frames_.end()) return;
    *repeat = {.anchor = repeat->anchor};
    frames_.erase(repeat + 1, frames_.end());
  }

 private:
  bool is_full() const { return frames_.size() >= kMostPythonFrames || links_ >= kMostLinks; }

  bool is_entry_frame(uint64_t frame) {
    return layout_.frame_owner != 0 &&
           heap_.get<uint8_t>(frame + layout_.frame_owner).value_or(0) >= kOwnedByEvaluator;
  }

  // Copies the frames from one up to another, and says whether it got there.
  bool follow(std::optional<uint64_t> frame, uint64_t end) {
    for (; frame != end; frame = heap_.get(*frame + layout_.frame_previous), ++links_) {
      if (!frame || *frame % alignof(uint64_t) != 0 || is_full()) return false;
      if (is_entry_frame(*frame)) {
        // Most junk passes for one, and would anchor the frames before it outside the stack.
        const std::optional<uint64_t> next = heap_.get(*frame + layout_.frame_previous);
        if (!next || (next != end && !heap_.get(*next))) return false;
        for (; layout_.thread_cframe == 0 && anchored_ < frames_.size(); ++anchored_) {
          frames_[anchored_].anchor = RuntimeAddress(*frame);
        }
      } else if (!copy_frame(*frame)) {
        return false;
      }
    }
    return true;
  }

  bool copy_frame(uint64_t frame) {
    const std::optional<uint64_t> reference = heap_.get(frame + layout_.frame_code);
    const std::optional<uint64_t> place = heap_.get(frame + layout_.frame_instruction);
    if (!reference || !place) return false;
    const uint64_t code = *reference & ~kReferenceTags;
    int64_t index = static_cast<int32_t>(*place);
    if (layout_.code_bytecode != 0) {
      index = static_cast<int64_t>(*place - code - layout_.code_bytecode) / kBytesPerInstruction;
    }
    // A frame that has not started is just before its first instruction.
    frames_.push_back({frame, code, index == -1 ? 0 : static_cast<uint64_t>(index)});
    return true;
  }

  const PythonLayout& layout_;
  HeapReader& heap_;
  std::vector<RawPythonFrame>& frames_;
  size_t anchored_ = 0;  // The frames before this one have met their entry frame.
  size_t links_ = 0;
};

}  // namespace

void copy_python_frames(const PythonLayout& layout, HeapReader& heap, uint64_t thread_state,
                        std::vector<RawPythonFrame>& frames) {
  frames.clear();
  FrameChain chain(layout, heap, frames);
  if (layout.thread_cframe == 0) {
    chain.copy_by_entry_frames(thread_state);
  } else if (layout.thread_frame == 0) {
    chain.copy_by_cframes(thread_state);
  } else {
    chain.copy_with_a_cframe_each(thread_state);
  }
  chain.cut_at_first_repeat();
}

RuntimeAddress innermost_anchor(const PythonLayout& layout, HeapReader& heap,
                                uint64_t thread_state) {
  if (layout.thread_cframe != 0) {
    return RuntimeAddress(heap.get(thread_state + layout.thread_cframe).value_or(0));
  }
  std::vector<RawPythonFrame> none;
  return FrameChain(layout, heap, none).first_entry_frame(thread_state);
}

}  // namespace sprof
