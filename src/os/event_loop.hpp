#pragma once

#include <chrono>
#include <functional>
#include <list>

namespace sprof {

using std::chrono::nanoseconds;
using Instant = std::chrono::steady_clock::time_point;

inline Instant now() {
  return std::chrono::steady_clock::now();
}

// Calls back when a descriptor is readable or a time has come. Single-threaded.
class EventLoop {
 public:
  // A registration, which ends with its owner. It may be destroyed from any callback.
  class Source {
   public:
    Source(EventLoop& loop, std::function<void()> callback, int descriptor = -1);
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    ~Source();

    void call_at(Instant time) { due_ = time; }
    void call_in(nanoseconds delay) { due_ = now() + delay; }
    void call_by(Instant time) { due_ = std::min(due_, time); }
    void cancel() { due_ = Instant::max(); }
    void watch(int descriptor) { descriptor_ = descriptor; }

   private:
    friend class EventLoop;
    std::list<Source*>::iterator place_;
    std::function<void()> callback_;
    int descriptor_;
    bool is_readable_ = false;
    Instant due_ = Instant::max();
  };

  void run_once();

 private:
  std::list<Source*> sources_;  // Null where one has ended since the last turn.
};

}  // namespace sprof
