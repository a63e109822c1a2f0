#include "base/shortage.hpp"

#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <new>
#include <string_view>

namespace sprof {
namespace {

constexpr size_t kSpareMemory = 16 << 20;  // Never touched, so it takes only address space.

// No locks and no allocation: a forked writer inherits all this, at any moment.
std::array<int, 8> spare_descriptors;
std::atomic<int> spare_descriptors_left = 0;
void* spare_memory = nullptr;
std::atomic_flag failure_is_claimed;
std::atomic<size_t> failure_size = 0;
std::array<char, 1024> failure_text;

void keep_failure(std::string_view cause) {
  if (failure_is_claimed.test_and_set()) return;
  failure_size = cause.copy(failure_text.data(), failure_text.size());
}

void release_spare_memory() {
  keep_failure("sprof ran out of memory");
  if (std::set_new_handler(nullptr) != nullptr) munmap(spare_memory, kSpareMemory);
}

}  // namespace

void keep_reserves() {
  for (size_t tries = 0; tries < spare_descriptors.size(); ++tries) {
    const int spare = eventfd(0, EFD_CLOEXEC);
    if (spare >= 0) spare_descriptors[static_cast<size_t>(spare_descriptors_left++)] = spare;
  }
  spare_memory = mmap(nullptr, kSpareMemory, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (spare_memory != MAP_FAILED) std::set_new_handler(release_spare_memory);
}

bool draw_on_reserve(int error_number) {
  if (error_number == ENOMEM) {
    release_spare_memory();
  } else if (error_number == EMFILE || error_number == ENFILE) {
    keep_failure(error_number == EMFILE
                     ? "sprof ran out of file descriptors (RLIMIT_NOFILE); raise 'ulimit -n'"
                     : "the system ran out of open files (fs.file-max)");
    const int left = --spare_descriptors_left;
    if (left >= 0) close(spare_descriptors[static_cast<size_t>(left)]);
  } else {
    return false;
  }
  errno = error_number;
  return true;
}

bool descriptors_are_scarce(int newest) {
  constexpr rlim_t kHeadroom = 32;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return false;
  // The kernel gives out the lowest free number, so all below this one are in use.
  return static_cast<rlim_t>(newest) + std::min(kHeadroom, files.rlim_cur / 8) >= files.rlim_cur;
}

void report_failure(const std::string& cause) {
  keep_failure(cause);
}

std::optional<std::string> reported_failure() {
  if (failure_size == 0) return std::nullopt;
  return std::string(failure_text.data(), failure_size);
}

}  // namespace sprof
