#include "os/target_memory.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <vector>

#include "base/shortage.hpp"
#include "os/procfs.hpp"

namespace sprof {

namespace {

// Calls visit(word's address, word, bytes of it that are wanted, offset) while that succeeds, and
// gives the number of bytes done.
template <typename Visit>
size_t for_each_word(pid_t tid, RuntimeAddress address, size_t size, Visit visit) {
  size_t done = 0;
  while (tid != 0 && done < size) {
    const size_t skipped = (address.value + done) % sizeof(long);
    const uint64_t start = address.value + done - skipped;
    errno = 0;
    long word = ptrace(PTRACE_PEEKDATA, tid, start, nullptr);
    const auto part = bytes_of(word).subspan(skipped, std::min(sizeof word - skipped, size - done));
    if (errno != 0 || !visit(start, word, part, done)) break;
    done += part.size();
  }
  return done;
}

}  // namespace

TargetMemory::TargetMemory(pid_t tid)
    : file_(FileDescriptor::open(proc_path(tid, "mem"), O_RDWR)),
      is_refused_(!file_ && open_was_refused(tid)) {}

// An address that is merely unmapped gives an error, not the end of the file.
bool TargetMemory::is_gone() const {
  uint8_t byte = 0;
  return file_ && pread(file_.get(), &byte, 1, 0) == 0;
}

bool TargetMemory::uses_scarce_descriptor() const {
  return file_ && descriptors_are_scarce(file_.get());
}

size_t TargetMemory::read_some(RuntimeAddress address, std::span<uint8_t> bytes) const {
  if (!file_) {
    return for_each_word(stopped_thread(), address, bytes.size(),
                         [&](uint64_t, const long&, std::span<uint8_t> part, size_t offset) {
                           std::copy(part.begin(), part.end(), &bytes[offset]);
                           return true;
                         });
  }
  const ssize_t count =
      pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address.value));
  return count < 0 ? 0 : static_cast<size_t>(count);
}

std::optional<uint64_t> TargetMemory::read_word(RuntimeAddress address, unsigned size) const {
  uint64_t word = 0;
  if (!read(address, bytes_of(word).first(size))) return std::nullopt;
  return word;
}

std::string TargetMemory::read_path(RuntimeAddress address) const {
  std::array<char, PATH_MAX + 1> path{};
  read_some(address, bytes_of(path).first(PATH_MAX));
  return path.data();
}

std::vector<uint8_t> pack_words(std::span<const uint64_t> words, unsigned size) {
  std::vector<uint8_t> bytes(words.size() * size);
  for (size_t index = 0; index < words.size(); ++index) {
    std::memcpy(&bytes[index * size], &words[index], size);
  }
  return bytes;
}

bool TargetMemory::write_words(RuntimeAddress address, std::span<const uint64_t> words,
                               unsigned size) const {
  return write(address, pack_words(words, size));
}

bool TargetMemory::write_through_file(RuntimeAddress address,
                                      std::span<const uint8_t> bytes) const {
  return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address.value)) ==
         static_cast<ssize_t>(bytes.size());
}

bool TargetMemory::is_writable_while_running(RuntimeAddress address) const {
  uint8_t byte = 0;
  return read(address, bytes_of(byte)) && write_through_file(address, bytes_of(byte));
}

// With proc_mem.force_override=ptrace, the file writes to code only while we trace its own thread.
bool TargetMemory::reopen(RuntimeAddress address) const {
  const pid_t tid = find_thread_(false);
  if (tid == 0) return false;
  TargetMemory again(tid);
  // The thread may have been in exec, in which case the old file has nothing left to show.
  const auto byte = again.read_word(address, 1);
  if (!byte || byte != read_word(address, 1)) return false;
  file_ = std::move(again.file_);
  return true;
}

bool TargetMemory::write(RuntimeAddress address, std::span<const uint8_t> bytes) const {
  if (bytes.empty() || write_through_file(address, bytes)) return true;
  if (!find_thread_ || is_gone()) return false;  // ptrace would write to the new program.
  if (reopen(address) && write_through_file(address, bytes)) return true;
  const pid_t tid = stopped_thread();
  const auto poke = [&](uint64_t start, const long& word, std::span<uint8_t> part, size_t offset) {
    std::copy_n(&bytes[offset], part.size(), part.begin());
    return ptrace(PTRACE_POKEDATA, tid, start, word) == 0;
  };
  if (for_each_word(tid, address, bytes.size(), poke) == bytes.size()) return true;
  has_lost_a_write_ |=
      !file_ || (read_word(address, 1) && read_word(address + bytes.size() - 1, 1));
  return false;
}

}  // namespace sprof
