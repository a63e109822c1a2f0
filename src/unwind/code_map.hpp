#pragma once

#include <memory>
#include <vector>

#include "base/address.hpp"
#include "symbols/binary.hpp"

namespace sprof {

struct CodeMapping {
  RuntimeRange range;
  ModuleId module = kNoModule;  // One id always stands for the same binary, in every process.
  LoadBias bias;
  std::shared_ptr<Binary> binary;  // Null for generated code and unreadable files.
  bool is_copy = false;            // The process has moved this part of the file into other memory.
};

// The executable mappings of one address space: sorted and disjoint.
class CodeMap {
 public:
  void add(CodeMapping mapping);  // Replaces what it overlaps, as mmap does.
  void clear() { *this = {}; }
  const CodeMapping* find(RuntimeAddress address) const;
  const std::vector<CodeMapping>& mappings() const { return mappings_; }

  // Two maps with the same version have the same contents.
  uint64_t version() const { return version_; }

 private:
  std::vector<CodeMapping> mappings_;
  uint64_t version_ = 0;
};

}  // namespace sprof
