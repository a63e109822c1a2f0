#include "tracer/target_memory.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "tracer/procfs.hpp"

namespace sprof {

TargetMemory::TargetMemory(pid_t tid)
    : file_(FileDescriptor::open(proc_path(tid, "mem"), O_RDWR)) {}

size_t TargetMemory::read_some(RuntimeAddress address, std::span<uint8_t> bytes) const {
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

bool TargetMemory::write(RuntimeAddress address, std::span<const uint8_t> bytes) const {
  return pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address.value)) ==
         static_cast<ssize_t>(bytes.size());
}

}  // namespace sprof
