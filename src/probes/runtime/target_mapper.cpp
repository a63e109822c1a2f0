#include "probes/runtime/target_mapper.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "arch/x86/syscalls.hpp"
#include "base/error.hpp"

namespace sprof {

SharedRegion::~SharedRegion() {
  munmap(local_.data(), local_.size());
}

TargetMapper::TargetMapper(Tracer& tracer, Thread& thread, std::vector<RuntimeRange>& mapped)
    : thread_(thread), calls_(tracer, thread), mapped_(mapped) {}

int64_t TargetMapper::call(std::string_view name, std::initializer_list<uint64_t> arguments) {
  const int64_t result = calls_.call(name, arguments);
  if (result < 0) {
    failure_ = calls_.obstacle().value_or(
        fmt::format("{} failed in it: {}", name, errno_text(static_cast<int>(-result))));
  }
  return result;
}

std::optional<RuntimeRange> TargetMapper::map(RuntimeAddress at, uint64_t size, int protection,
                                              int flags, int64_t descriptor) {
  size = whole_pages(size);
  if (const Obstacle obstacle =
          (flags & MAP_FIXED) != 0 ? std::nullopt : calls_.access().to_map(size)) {
    failure_ = *obstacle;
    return std::nullopt;
  }
  const int64_t result =
      call(mmap_call(thread_.process->abi),
           {at.value, size, uint64_t(protection), uint64_t(flags), uint64_t(descriptor), 0});
  if (result < 0) return std::nullopt;
  const RuntimeAddress start(static_cast<uint64_t>(result));
  if ((flags & MAP_FIXED) == 0) mapped_.push_back({start, start + size});
  // After mlockall, it would count against the target's limit.
  if (calls_.access().has_locked_memory()) calls_.call("munlock", {start.value, size});
  return RuntimeRange{start, start + size};
}

std::optional<RuntimeRange> TargetMapper::map_code(uint64_t size,
                                                   std::optional<RuntimeRange> near) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  if (!near || thread_.process->abi == Abi::I386) {
    return map({}, size, PROT_READ | PROT_EXEC, kFlags);
  }
  const auto gap = find_gap(read_mappings(thread_.tid), *near, whole_pages(size));
  if (gap) return map(*gap, size, PROT_READ | PROT_EXEC, kFlags | MAP_FIXED_NOREPLACE);
  failure_ = "no memory is free within reach of its code";
  return std::nullopt;
}

std::optional<RuntimeRange> TargetMapper::map_read_only(uint64_t size) {
  return map({}, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
}

std::shared_ptr<SharedRegion> TargetMapper::map_shared(uint64_t size, RuntimeAddress over) {
  size = whole_pages(size);
  static constexpr uint8_t kName[] = "sprof";
  const int64_t descriptor =
      call("memfd_create", {calls_.push(kName).value_or(RuntimeAddress()).value, MFD_CLOEXEC});
  if (descriptor < 0) return nullptr;
  std::shared_ptr<SharedRegion> region;
  const auto file =
      FileDescriptor::open(proc_path(thread_.tid, fmt::format("fd/{}", descriptor)), O_RDWR);
  void* local = file && ftruncate(file.get(), static_cast<off_t>(size)) == 0
                    ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                    : MAP_FAILED;
  if (local == MAP_FAILED) {
    failure_ = "memory cannot be shared with it: " +
               (errno == EACCES ? "it is not dumpable" : errno_text(errno));
  } else if (const auto remote = map(over, size, PROT_READ | PROT_WRITE,
                                     MAP_SHARED | (over.value != 0 ? MAP_FIXED : 0), descriptor)) {
    region = std::make_shared<SharedRegion>(std::span(static_cast<uint8_t*>(local), size),
                                            remote->start);
  } else {
    munmap(local, size);
  }
  calls_.call("close", {uint64_t(descriptor)});
  return region;
}

void TargetMapper::unmap(RuntimeRange range) {
  if (call("munmap", {range.start.value, range.size()}) == 0) std::erase(mapped_, range);
}

bool TargetMapper::reload_from_file(RuntimeAddress page) {
  const auto advise = [&](uint64_t advice) {
    return call("madvise", {page.value, kPageSize, advice});
  };
  // Only anonymous memory, which would come back as zeros, takes this advice.
  const int64_t result = advise(MADV_WIPEONFORK);
  if (result == 0) advise(MADV_KEEPONFORK);
  return result == -ENOMEM || (result == -EINVAL && advise(MADV_DONTNEED) == 0);
}

std::optional<RuntimeAddress> find_gap(const std::vector<Mapping>& mappings, RuntimeRange near,
                                       uint64_t size) {
  constexpr uint64_t kReach = (uint64_t{1} << 31) - (1 << 20);
  constexpr uint64_t kLowest = 1 << 16;  // The usual vm.mmap_min_addr.
  const RuntimeAddress floor(whole_pages(std::max(near.end.value, kReach + kLowest) - kReach));
  const RuntimeAddress ceiling(page_start(near.start.value + kReach));
  std::optional<RuntimeAddress> below;
  std::optional<RuntimeAddress> above;
  RuntimeAddress previous_end;
  for (const Mapping& mapping : mappings) {
    const RuntimeAddress start = std::max(std::exchange(previous_end, mapping.range.end), floor);
    const RuntimeAddress end = std::min(mapping.range.start, ceiling);
    if (start + size > end || mapping.path == "[stack]") continue;
    // The top of a gap is farthest from a heap that grows into it.
    (end <= near.start ? below : above) = end - size;
  }
  return below ? below : above;
}

}  // namespace sprof
