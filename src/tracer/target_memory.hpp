#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>

#include "base/address.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {

// One address space, through /proc/TID/mem: unlike process_vm_readv, that needs no further system
// call allowed, writes to read-only code, outlives the thread, and never reaches past an exec.
class TargetMemory {
 public:
  explicit TargetMemory(pid_t tid);

  bool is_open() const { return static_cast<bool>(file_); }

  // Stops at the first unmapped page, and returns the number of bytes read.
  size_t read_some(RuntimeAddress address, std::span<uint8_t> bytes) const;
  bool read(RuntimeAddress address, std::span<uint8_t> bytes) const {
    return read_some(address, bytes) == bytes.size();
  }
  std::optional<uint64_t> read_word(RuntimeAddress address, unsigned size) const;
  std::string read_path(RuntimeAddress address) const;
  bool write(RuntimeAddress address, std::span<const uint8_t> bytes) const;

 private:
  FileDescriptor file_;
};

template <typename Value>
std::span<uint8_t> bytes_of(Value& value) {
  return {reinterpret_cast<uint8_t*>(&value), sizeof value};
}

}  // namespace sprof
