#include "record/python/python_process.hpp"

#include <algorithm>
#include <cstring>

#include "profile/python_frames.hpp"
#include "runtimes/python/line_table.hpp"

namespace sprof {
namespace {

constexpr size_t kMostLabels = 1 << 16;  // For one code object.

// The native frame whose part of the stack holds the address; past the last if none does.
size_t holder_of(RuntimeAddress anchor, std::span<const Frame> native, size_t from) {
  for (size_t index = from; index + 1 < native.size(); ++index) {
    if (RuntimeRange{native[index].sp, native[index + 1].sp}.contains(anchor)) return index;
  }
  return native.size();
}

// From 3.13, a call of a class leaves this below __init__. Tracebacks hide it too.
bool is_shim(const PythonFunction& function) {
  return function.name == "__init__" && function.file == "__init__";
}

}  // namespace

PythonProcess::PythonProcess(const PythonInterpreter& interpreter, const CodeMapping& mapping,
                             PythonLines& lines)
    : interpreter_(interpreter),
      module_(mapping.module),
      bias_(mapping.bias),
      code_(bias_.to_runtime(mapping.binary->code_span())),
      lines_(lines),
      states_(interpreter.layout, bias_.to_runtime(interpreter.runtime)),
      code_objects_(interpreter.layout) {}

bool PythonProcess::is_in(std::span<const Frame> frames) const {
  return std::ranges::find(frames, module_, &Frame::module) != frames.end();
}

// Spares the threads of native libraries a search at every sample.
bool PythonProcess::may_be_in(const Snapshot& snapshot) const {
  RuntimeAddress word;
  for (size_t at = 0; at + sizeof word <= snapshot.stack.size(); at += sizeof word) {
    std::memcpy(&word.value, &snapshot.stack[at], sizeof word);
    if (code_.contains(word)) return true;
  }
  return false;
}

void PythonProcess::copy_in_stop(const RawSample& sample) {
  copy(sample, may_be_in(sample.snapshot));
}

void PythonProcess::copy(const RawSample& sample, bool may_search) {
  const RuntimeAddress sp = sample.snapshot.registers.sp();
  HeapReader heap(*sample.memory, sp, sample.snapshot.stack);
  copied_for_ = {sample.task.tid, sample.time};
  raw_frames_.clear();
  match_ = states_.recall(heap, sample.task.tid);
  if (match_) copy_python_frames(interpreter_.layout, heap, match_->state, raw_frames_);
  // A thread of a native library gets a new state for each callback.
  if (raw_frames_.empty() && may_search) {
    match_ = states_.search(heap, sample.task.tid, sp);
    if (match_) copy_python_frames(interpreter_.layout, heap, match_->state, raw_frames_);
  }
  code_objects_.start_sample();
  for (const RawPythonFrame& raw : raw_frames_) {
    if (raw.address != 0) code_objects_.read_in_stop(heap, raw.code);
  }
}

bool PythonProcess::is_own_copy(const RawSample& sample, const Walk& walk,
                                std::span<const Frame> native) {
  const RuntimeAddress anchor = raw_frames_.front().anchor;
  const size_t holder = holder_of(anchor, native, 0);
  if (holder < native.size() && native[holder].module == module_) {
    states_.confirm(sample.task.tid, *match_);
    return true;
  }
  if (holder == native.size() && anchor != RuntimeAddress() && walk.end == WalkEnd::Complete) {
    states_.forget(sample.task.tid);
    return false;
  }
  return match_->is_sure;
}

// For frames whose list broke off before their anchor.
size_t PythonProcess::likely_holder(std::span<const Frame> native, size_t from) const {
  const ElfRange evaluator = interpreter_.evaluator;
  for (size_t index = from; index < native.size(); ++index) {
    if (native[index].module == module_ &&
        (evaluator.size() == 0 || evaluator.contains(native[index].lookup_address()))) {
      return index;
    }
  }
  return native.size();
}

// The evaluator links in its cframe before it fills it. Until then it has no Python frame to lose.
bool PythonProcess::is_entering_evaluator() const {
  constexpr uint64_t kLongestPrologue = 256;
  const ElfRange evaluator = interpreter_.evaluator;
  return !native_.empty() && native_[0].module == module_ && evaluator.size() != 0 &&
         native_[0].address - evaluator.start < kLongestPrologue;
}

// Nothing for a frame that is not to be shown.
std::optional<Frame> PythonProcess::decode(HeapReader& heap, const RawPythonFrame& raw) {
  CodeObjects::Known* known = raw.address != 0 ? code_objects_.confirm(heap, raw.code) : nullptr;
  if (known == nullptr || raw.instruction >= known->code->instructions) {
    return lines_.marker(kUnreadablePythonFrames);
  }
  const PythonFunction& function = known->code->function;
  if (is_shim(function)) return std::nullopt;
  if (const auto label = known->labels.find(raw.instruction); label != known->labels.end()) {
    return lines_.frame(ElfAddress(label->second));
  }
  // Tools that shrink or generate code may leave it no table.
  const std::optional<uint32_t> line = python_line_at(
      interpreter_.layout.minor_version, known->line_table, function.first_line, raw.instruction);
  const Frame frame = lines_.frame(function, line.value_or(0));
  if (known->labels.size() < kMostLabels)
    known->labels.emplace(raw.instruction, frame.address.value);
  return frame;
}

// Python frames go on the caller's side of the native frame that runs them. So the leaf stays an
// instruction, as histograms, gmon.out and other readers of the file expect.
void PythonProcess::interleave(HeapReader& heap, std::vector<Frame>& frames) {
  native_.swap(frames);
  frames.clear();
  size_t copied = 0;  // Of the native frames, and then of the marker for those beyond the walk.
  size_t holder = 0;
  std::optional<RuntimeAddress> anchor;
  for (const RawPythonFrame& raw : raw_frames_) {
    if (std::exchange(anchor, raw.anchor) != raw.anchor) {
      holder = raw.anchor != RuntimeAddress() ? holder_of(raw.anchor, native_, holder)
                                              : likely_holder(native_, copied);
    }
    for (; copied <= holder; ++copied) {
      frames.push_back(copied < native_.size() ? native_[copied]
                                               : lines_.marker(name_of(Marker::FramesLeftOut)));
    }
    const bool has_callers = &raw != &raw_frames_.back();
    if (raw.address == 0 && holder == 0 && has_callers && is_entering_evaluator()) continue;
    if (const std::optional<Frame> frame = decode(heap, raw)) frames.push_back(*frame);
  }
  for (; copied < native_.size(); ++copied) frames.push_back(native_[copied]);
}

bool PythonProcess::add_frames(const RawSample& sample, const Walk& walk,
                               std::vector<Frame>& frames) {
  if (!is_in(frames) && walk.end == WalkEnd::Complete) return false;
  const bool is_held = static_cast<bool>(sample.snapshot.read_more);
  if (is_held) copy(sample, true);
  HeapReader heap(*sample.memory);
  states_.look_for_new_interpreters(heap);
  if (copied_for_ == std::pair(sample.task.tid, sample.time) && !raw_frames_.empty() &&
      is_own_copy(sample, walk, frames)) {
    interleave(heap, frames);
  }
  const auto waiter = std::ranges::find(frames, module_, &Frame::module);
  if (waiter != frames.end() && waiter != frames.begin() && states_.is_part_of_gil(sample.futex)) {
    frames.insert(waiter, lines_.marker(kWaitingForGil));
  }
  return is_held;
}

}  // namespace sprof
