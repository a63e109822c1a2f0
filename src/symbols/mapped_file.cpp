#include "symbols/mapped_file.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <unordered_set>

#include "base/address.hpp"
#include "base/file_descriptor.hpp"

namespace sprof {
namespace {

// The handler may lock this: it runs only on a read of mapped bytes, never under the lock.
struct LiveFiles {
  std::mutex mutex;
  std::unordered_set<MappedFile*> files;
  struct sigaction previous_action {};
};

LiveFiles& live_files() {
  static auto* const live = new LiveFiles;  // Outlives every static Binary.
  return *live;
}

// Writable, because libelf edits section headers in place.
std::span<char> map_private(int descriptor, size_t size) {
  const int flags = MAP_PRIVATE | MAP_NORESERVE | (descriptor < 0 ? MAP_ANONYMOUS : 0);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (start == MAP_FAILED) return {};
  return {static_cast<char*>(start), size};
}

bool holds(std::span<char> bytes, uintptr_t address) {
  return address - reinterpret_cast<uintptr_t>(bytes.data()) < bytes.size();
}

}  // namespace

std::unique_ptr<MappedFile> MappedFile::map(int descriptor, std::string path) {
  static std::once_flag handler_installed;
  std::call_once(handler_installed, [] {
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGBUS, &action, &live_files().previous_action);
    // A forked writer maps files too, and must not inherit the lock from another thread.
    const auto unlock = [] { live_files().mutex.unlock(); };
    pthread_atfork([] { live_files().mutex.lock(); }, unlock, unlock);
  });

  std::unique_ptr<MappedFile> file(new MappedFile);
  if (fstat(descriptor, &file->status_) != 0) return nullptr;
  if (!S_ISREG(file->status_.st_mode) || file->status_.st_size == 0) {
    errno = ENOEXEC;
    return nullptr;
  }
  const auto size = static_cast<size_t>(file->status_.st_size);
  file->path_ = std::move(path);
  file->bytes_ = map_private(descriptor, size);
  if (file->bytes_.empty()) return nullptr;
  file->witness_ = map_private(descriptor, std::min(size, kPageSize));
  if (file->witness_.empty()) return nullptr;
  {
    const std::lock_guard lock(live_files().mutex);
    live_files().files.insert(file.get());
  }
  file->first_page_.assign(file->witness_.data(), file->witness_.size());
  return file;
}

std::unique_ptr<MappedFile> MappedFile::allocate(size_t size) {
  std::unique_ptr<MappedFile> file(new MappedFile);
  file->bytes_ = map_private(-1, size);
  file->is_all_pinned_ = true;
  if (file->bytes_.empty()) return nullptr;
  madvise(file->bytes_.data(), size, MADV_HUGEPAGE);  // Page faults cost as much as inflating.
  return file;
}

MappedFile::~MappedFile() {
  const std::lock_guard lock(live_files().mutex);
  live_files().files.erase(this);
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
  if (!witness_.empty()) munmap(witness_.data(), witness_.size());
}

// Copy-on-write would not do: truncation discards even pages that were written to.
bool MappedFile::pin(uint64_t offset, uint64_t size) {
  if (is_all_pinned_ || offset >= bytes_.size() || size == 0) return true;
  const size_t start = page_start(offset);
  const size_t end = offset + std::min(size, bytes_.size() - offset);
  const size_t length = whole_pages(end - start);
  const std::span<char> copy = map_private(-1, length);
  if (copy.empty()) return false;
  std::memcpy(copy.data(), &bytes_[start], length);
  if (mremap(copy.data(), length, length, MREMAP_MAYMOVE | MREMAP_FIXED, &bytes_[start]) ==
      MAP_FAILED) {
    munmap(copy.data(), length);
    return false;
  }
  is_all_pinned_ = start == 0 && length >= bytes_.size() && was_truncated_ == 0;
  return true;
}

bool MappedFile::has_changed(bool has_build_id) const {
  if (is_all_pinned_) return false;
  if (!std::equal(witness_.begin(), witness_.end(), first_page_.begin())) return true;
  if (was_truncated_ != 0) return true;
  struct stat now {};
  if (stat(path_.c_str(), &now) != 0) return false;
  if (now.st_dev != status_.st_dev || now.st_ino != status_.st_ino) return false;
  if (now.st_size != status_.st_size) return true;
  return !has_build_id && version_of(now) != version_of(status_);
}

void MappedFile::on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code == BUS_ADRERR) {
    const auto address = reinterpret_cast<uintptr_t>(info->si_addr);
    const std::lock_guard lock(live_files().mutex);
    for (MappedFile* file : live_files().files) {
      if (!holds(file->bytes_, address) && !holds(file->witness_, address)) continue;
      file->was_truncated_ = 1;
      void* page = reinterpret_cast<void*>(page_start(address));
      const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
      if (mmap(page, kPageSize, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED) return;
    }
  }
  sigaction(signal, &live_files().previous_action, nullptr);
  raise(signal);
}

}  // namespace sprof
