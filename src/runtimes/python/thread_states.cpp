#include "runtimes/python/thread_states.hpp"

#include <algorithm>

namespace sprof {
namespace {

constexpr size_t kMostInterpreters = 1024;
constexpr size_t kMostThreadStates = 8192;
constexpr uint64_t kLooksPerReading = 16;

// Appends a linked list, which may be changing or have a loop.
void append_list(HeapReader& heap, uint64_t head_address, uint32_t next, size_t most,
                 std::vector<uint64_t>& nodes) {
  for (uint64_t node = heap.get(head_address).value_or(0); node != 0 && nodes.size() < most;
       node = heap.get(node + next).value_or(0)) {
    nodes.push_back(node);
  }
}

}  // namespace

std::vector<uint64_t> ThreadStates::interpreters(HeapReader& heap) const {
  std::vector<uint64_t> found;
  append_list(heap, runtime_ + layout_.runtime_interpreters, layout_.interpreter_next,
              kMostInterpreters, found);
  return found;
}

// With several interpreters, a thread has a state in each that it enters.
std::optional<ThreadStates::Match> ThreadStates::recall(HeapReader& heap, pid_t tid) const {
  const auto found = confirmed_.find(tid);
  if (found == confirmed_.end() || gils_.size() > 1 ||
      heap.get(found->second.state + layout_.thread_pthread) != found->second.pthread) {
    return std::nullopt;
  }
  return found->second;
}

std::optional<ThreadStates::Match> ThreadStates::search(HeapReader& heap, pid_t tid,
                                                        RuntimeAddress sp) const {
  std::vector<uint64_t> states;
  for (const uint64_t interpreter : interpreters(heap)) {
    append_list(heap, interpreter + layout_.interpreter_threads, layout_.thread_next,
                kMostThreadStates, states);
  }
  std::vector<uint64_t> with_id;
  std::ranges::copy_if(states, std::back_inserter(with_id), [&](uint64_t state) {
    return layout_.thread_tid != 0 && heap.get(state + layout_.thread_tid) == uint64_t(tid);
  });
  std::optional<Match> nearest;
  uint64_t least = UINT64_MAX;
  for (const uint64_t state : with_id.empty() ? states : with_id) {
    const RuntimeAddress anchor = innermost_anchor(layout_, heap, state);
    const uint64_t distance = anchor < sp ? UINT64_MAX - 1 : anchor - sp;
    if (distance >= least || (anchor < sp && with_id.empty())) continue;
    least = distance;
    nearest = {state, heap.get(state + layout_.thread_pthread).value_or(0), !with_id.empty()};
  }
  const auto earlier = confirmed_.find(tid);
  if (nearest && earlier != confirmed_.end()) {
    nearest->is_sure |= earlier->second.pthread == nearest->pthread;
  }
  return nearest;
}

void ThreadStates::look_for_new_interpreters(HeapReader& heap) {
  const bool is_starting = gils_.empty() || gils_.back() == 0;
  if (looks_++ % kLooksPerReading != 0 && !is_starting) return;
  gils_.clear();
  for (const uint64_t interpreter : interpreters(heap)) {
    gils_.push_back(layout_.runtime_gil != 0
                        ? runtime_ + layout_.runtime_gil
                        : heap.get(interpreter + layout_.interpreter_gil).value_or(0));
  }
}

bool ThreadStates::is_part_of_gil(RuntimeAddress address) const {
  return std::ranges::any_of(
      gils_, [&](uint64_t gil) { return gil != 0 && address.value - gil < layout_.gil_size; });
}

}  // namespace sprof
