#include "profile/time/event_table.hpp"

#include <algorithm>
#include <random>
#include <tuple>

namespace sprof {
namespace {

constexpr nanoseconds kFinestResolution = std::chrono::microseconds(250);
constexpr nanoseconds kCoarsestResolution(int64_t{1} << 61);

// A halving passes over the table this much faster than events come, which bounds its growth.
constexpr size_t kHalvedPerEvent = 64;

}  // namespace

TimeRange Event::extent() const {
  if (is_wait()) return {time, time + nanoseconds(amount)};
  return {measure == kCpuTime ? time - nanoseconds(amount) : time, time};
}

void EventTable::Thinner::add(const Event& event, const Sample& sample, nanoseconds resolution) {
  if (resolution.count() == 0) return closed.push_back(event);
  const uint32_t lane = open_index.intern(
      sample.thread, uint32_t{event.measure} << 2 | static_cast<uint32_t>(sample.state));
  if (lane == open.size()) return open.push_back(event);
  Event& kept = open[lane];
  if (kept.time / resolution != event.time / resolution) {
    return closed.push_back(std::exchange(kept, event));
  }
  kept.amount += event.amount;
  if (event.is_wait()) kept.time = std::min(kept.time, event.time);
  random_state = static_cast<uint32_t>(std::minstd_rand(random_state)());
  const double draw = static_cast<double>(random_state) / std::minstd_rand::modulus;
  if (draw * static_cast<double>(kept.amount) < static_cast<double>(event.amount)) {
    kept.sample = event.sample;
    if (!event.is_wait()) kept.time = event.time;
  }
}

ChunkedList<Event> EventTable::Thinner::finish() {
  for (const Event& event : std::exchange(open, {})) closed.push_back(event);
  open_index = {};
  return std::exchange(closed, {});
}

void EventTable::add(const Event& event, std::span<const Sample> samples) {
  recent_.add(event, samples[event.sample], resolution_);
  if (++added_ % (ChunkedList<Event>::kChunkSize / kHalvedPerEvent) != 0) return;
  if (!to_halve_.empty()) return continue_halving(samples);
  // However coarse the table, each thread keeps a few events, so the limit makes way for those.
  const size_t limit = std::max(limit_, 4 * lanes_);
  if (size() >= limit && resolution_ < kCoarsestResolution) start_halving();
}

void EventTable::start_halving() {
  resolution_ = std::max(2 * resolution_, kFinestResolution);
  to_halve_ = recent_.finish();
}

void EventTable::continue_halving(std::span<const Sample> samples) {
  const ChunkedList<Event>::Chunk chunk = to_halve_.drop_oldest_chunk();
  for (const Event& event : *chunk) halved_.add(event, samples[event.sample], resolution_);
  if (!to_halve_.empty()) return;
  lanes_ = halved_.open.size();
  ChunkedList<Event> all = halved_.finish();
  all.append(std::move(recent_.closed));
  recent_.closed = std::move(all);
}

void EventTable::inherit_resolution(nanoseconds resolution) {
  inherited_resolution_ = std::max(inherited_resolution_, resolution);
}

EventTable EventTable::blank_copy() const {
  EventTable copy(limit_);
  copy.inherit_resolution(resolution());
  return copy;
}

size_t EventTable::size() const {
  return halved_.closed.size() + halved_.open.size() + to_halve_.size() + recent_.closed.size() +
         recent_.open.size();
}

PartsIterator<Event> EventTable::begin() const {
  std::vector<std::span<const Event>> parts;
  halved_.closed.list_parts(parts);
  parts.emplace_back(halved_.open);
  to_halve_.list_parts(parts);
  recent_.closed.list_parts(parts);
  parts.emplace_back(recent_.open);
  return PartsIterator<Event>(std::move(parts));
}

std::vector<Event> EventTable::sorted() const {
  std::vector<Event> events;
  events.reserve(size());
  for (const Event& event : *this) events.push_back(event);
  const auto is_earlier = [](const Event& a, const Event& b) {
    return std::tie(a.time, a.sample, a.measure) < std::tie(b.time, b.sample, b.measure);
  };
  if (!std::ranges::is_sorted(events, is_earlier)) std::ranges::sort(events, is_earlier);
  return events;
}

}  // namespace sprof
