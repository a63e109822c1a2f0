#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "os/glibc_locks.hpp"
#include "record/module_table.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

// Tells from a sleeper's stack whether it is taking a mutex or rwlock of glibc. Its futex call
// cannot: other locks, condition variables and semaphores make the same calls.
class LockFunctions {
 public:
  explicit LockFunctions(const ModuleTable& modules) : modules_(modules) {}

  std::optional<LockFunction> find(std::span<const Frame> leaf_first);

 private:
  using Code = std::vector<std::pair<ElfRange, LockFunction>>;

  const Code& code_of(ModuleId module);

  const ModuleTable& modules_;
  std::unordered_map<ModuleId, Code> code_;
};

}  // namespace sprof
