#pragma once

#include <memory>
#include <vector>

#include "tracer/thread.hpp"

namespace sprof {

class Tracer;

// Holds every thread of an address space still, each between two instructions and with no
// breakpoint trap waiting. Threads that appear meanwhile are held too. Sleepers notice nothing.
class Freeze {
 public:
  Freeze(Tracer& tracer, Process& process);
  Freeze(const Freeze&) = delete;
  Freeze& operator=(const Freeze&) = delete;
  ~Freeze();

  // The stopped ones. A thread in vfork or a long uninterruptible wait is not among them: it is
  // inside a system call, and will stop before it runs an instruction.
  std::vector<Thread*> threads() const;

 private:
  std::vector<Thread*> all_threads() const;

  Tracer& tracer_;
  std::shared_ptr<AddressSpace> space_;
};

}  // namespace sprof
