#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {

// One address space, through /proc/TID/mem: unlike process_vm_readv, that needs no further system
// call allowed, writes to read-only code, outlives the thread, and never reaches past an exec.
// Where the file fails for a space that we trace, ptrace takes its place, a word at a time.
class TargetMemory {
 public:
  // Gives a thread of the space that we trace, or 0.
  using ThreadFinder = std::function<pid_t(bool must_be_stopped)>;

  explicit TargetMemory(pid_t tid);
  void fall_back_on(ThreadFinder finder) { find_thread_ = std::move(finder); }
  void close() { file_.close(); }

  bool is_open() const { return static_cast<bool>(file_); }
  bool is_refused() const { return is_refused_; }  // Not even ptrace will reach it.
  // It has ended or called exec, even if we have yet to hear of that.
  bool is_gone() const;
  bool uses_scarce_descriptor() const;
  bool has_lost_a_write() const { return has_lost_a_write_; }  // To memory that is there.

  // Stops at the first unmapped page, and returns the number of bytes read.
  size_t read_some(RuntimeAddress address, std::span<uint8_t> bytes) const;
  bool read(RuntimeAddress address, std::span<uint8_t> bytes) const {
    return read_some(address, bytes) == bytes.size();
  }
  std::optional<uint64_t> read_word(RuntimeAddress address, unsigned size) const;
  std::string read_path(RuntimeAddress address) const;
  bool write(RuntimeAddress address, std::span<const uint8_t> bytes) const;
  bool write_words(RuntimeAddress address, std::span<const uint64_t> words, unsigned size) const;
  bool is_writable_while_running(RuntimeAddress address) const;  // Only for a byte of ours.

 private:
  bool write_through_file(RuntimeAddress address, std::span<const uint8_t> bytes) const;
  bool reopen(RuntimeAddress address) const;
  pid_t stopped_thread() const { return find_thread_ ? find_thread_(true) : 0; }

  mutable FileDescriptor file_;
  bool is_refused_;
  ThreadFinder find_thread_;
  mutable bool has_lost_a_write_ = false;
};

// Each word in `size` bytes, as a target of that word size has them in memory.
std::vector<uint8_t> pack_words(std::span<const uint64_t> words, unsigned size);

template <typename Value>
std::span<uint8_t> bytes_of(Value& value) {
  return {reinterpret_cast<uint8_t*>(&value), sizeof value};
}

}  // namespace sprof
