#pragma once

#include <map>
#include <span>
#include <vector>

#include "arch/x86/allocator_call.hpp"
#include "base/result.hpp"
#include "symbols/binary.hpp"
#include "unwind/unwinder.hpp"

namespace sprof {

// What one module has of an allocator, going by the names of its functions.
struct AllocatorCode {
  enum class Role : uint8_t {
    EntryPoint,  // Of the C interface, which calls none of the program's code.
    Wrapper,     // Stands between a caller and an entry point, as operator new does.
    Internal,
  };
  struct Function {
    ElfRange range;
    Role role;
  };

  static AllocatorCode find_in(Binary& binary);

  const Function* function_at(ElfAddress address) const;

  std::map<ElfAddress, AllocatorCall> entry_points;  // Empty if it has no allocator.
  std::vector<Function> functions;                   // Sorted.
  bool is_c_library = false;                         // A shared one.
  bool is_nothing_else = false;                      // As libjemalloc.so is.
};

// The allocators of a recording's modules, and which frames of a stack are theirs.
class AllocatorCatalog {
 public:
  const AllocatorCode& add(ModuleId module, Binary& binary);

  // Whether the program has an allocator that can be followed, or may yet load one. `running` holds
  // its mappings, if it has begun.
  Result<> check(Binary& program, const CodeMap* running);

  // How many of the first frames, leaf first, come before the allocator's caller.
  size_t count_own_frames(std::span<const Frame> frames) const;

  // Whether a call of mmap was made for an allocator or the C library, not for the program.
  bool maps_for_itself(std::span<const Frame> frames) const;

 private:
  const AllocatorCode* find(ModuleId module) const;
  const AllocatorCode::Function* function_of(const Frame& frame) const;
  bool is_own(const Frame& frame) const;

  std::map<ModuleId, AllocatorCode> modules_;
};

}  // namespace sprof
