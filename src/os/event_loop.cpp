#include "os/event_loop.hpp"

#include <poll.h>

#include <cerrno>
#include <vector>

#include "base/error.hpp"

namespace sprof {

EventLoop::Source::Source(EventLoop& loop, std::function<void()> callback, int descriptor)
    : place_(loop.sources_.insert(loop.sources_.end(), this)),
      callback_(std::move(callback)),
      descriptor_(descriptor) {}

EventLoop::Source::~Source() {
  *place_ = nullptr;
}

void EventLoop::run_once() {
  sources_.remove(nullptr);
  std::vector<pollfd> descriptors;
  descriptors.reserve(sources_.size());
  Instant due = now() + std::chrono::hours(1);
  for (const Source* source : sources_) {
    descriptors.push_back({.fd = source->descriptor_, .events = POLLIN});
    due = std::min(due, source->due_);
  }
  const int64_t wait = std::max(nanoseconds(0), due - now()).count();
  const timespec timeout{.tv_sec = wait / std::nano::den, .tv_nsec = wait % std::nano::den};
  // This fails when the limit on descriptors has been lowered under us.
  if (ppoll(descriptors.data(), descriptors.size(), &timeout, nullptr) < 0 && errno != EINTR) {
    throw Error("cannot wait for events: {}", errno_text(errno));
  }

  auto polled = descriptors.begin();
  for (Source* source : sources_) source->is_readable_ = (polled++)->revents != 0;
  const Instant woken = now();
  for (Source* source : sources_) {
    if (source == nullptr || (!source->is_readable_ && source->due_ > woken)) continue;
    if (source->due_ <= woken) source->cancel();
    // A copy, since the callback may destroy its source.
    const auto callback = source->callback_;
    callback();
  }
}

}  // namespace sprof
