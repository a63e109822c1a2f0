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

Result<uint64_t> TargetMapper::call(std::string_view name,
                                    std::initializer_list<uint64_t> arguments) {
  const int64_t result = calls_.call(name, arguments);
  if (result >= 0) return static_cast<uint64_t>(result);
  if (const auto can_call = calls_.can_call(); !can_call) return can_call.failure();
  return Failure("{} failed in it: {}", name, errno_text(static_cast<int>(-result)));
}

Result<RuntimeRange> TargetMapper::map(RuntimeAddress at, uint64_t size, int protection, int flags,
                                       int64_t descriptor) {
  size = whole_pages(size);
  if ((flags & MAP_FIXED) == 0) {
    if (const auto can_map = calls_.access().can_map(size); !can_map) return can_map.failure();
  }
  const auto result =
      call(mmap_call(thread_.process->abi),
           {at.value, size, uint64_t(protection), uint64_t(flags), uint64_t(descriptor), 0});
  if (!result) return result.failure();
  const RuntimeAddress start(*result);
  if ((flags & MAP_FIXED) == 0) mapped_.push_back({start, start + size});
  // After mlockall, it would count against the target's limit.
  if (calls_.access().has_locked_memory()) calls_.call("munlock", {start.value, size});
  return RuntimeRange{start, start + size};
}

Result<RuntimeRange> TargetMapper::map_code(uint64_t size, std::optional<RuntimeRange> near) {
  constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  if (!near || thread_.process->abi == Abi::I386) {
    return map({}, size, PROT_READ | PROT_EXEC, kFlags);
  }
  const auto gap = find_gap(read_mappings(thread_.tid), *near, whole_pages(size));
  if (gap) return map(*gap, size, PROT_READ | PROT_EXEC, kFlags | MAP_FIXED_NOREPLACE);
  return Failure("no memory is free within reach of its code");
}

Result<RuntimeRange> TargetMapper::map_private(uint64_t size) {
  return map({}, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS);
}

Result<RuntimeRange> TargetMapper::map_read_only(uint64_t size) {
  return map({}, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS);
}

Result<std::shared_ptr<SharedRegion>> TargetMapper::map_shared(uint64_t size, RuntimeAddress over) {
  static constexpr uint8_t kName[] = "sprof";
  const auto descriptor =
      call("memfd_create", {calls_.push(kName).value_or(RuntimeAddress()).value, MFD_CLOEXEC});
  if (!descriptor) return descriptor.failure();
  auto region = share(static_cast<int>(*descriptor), whole_pages(size), over);
  calls_.call("close", {*descriptor});
  return region;
}

Result<std::shared_ptr<SharedRegion>> TargetMapper::share(int descriptor, uint64_t size,
                                                          RuntimeAddress over) {
  const auto file =
      FileDescriptor::open(proc_path(thread_.tid, fmt::format("fd/{}", descriptor)), O_RDWR);
  void* local = file && ftruncate(file.get(), static_cast<off_t>(size)) == 0
                    ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                    : MAP_FAILED;
  if (local == MAP_FAILED) {
    return Failure("memory cannot be shared with it: {}",
                   errno == EACCES ? "it is not dumpable" : errno_text(errno));
  }
  const auto remote = map(over, size, PROT_READ | PROT_WRITE,
                          MAP_SHARED | (over.value != 0 ? MAP_FIXED : 0), descriptor);
  if (!remote) {
    munmap(local, size);
    return remote.failure();
  }
  return std::make_shared<SharedRegion>(std::span(static_cast<uint8_t*>(local), size),
                                        remote->start);
}

void TargetMapper::unmap(RuntimeRange range) {
  if (call("munmap", {range.start.value, range.size()})) std::erase(mapped_, range);
}

bool TargetMapper::reload_from_file(RuntimeAddress page) {
  const auto advise = [&](uint64_t advice) {
    return calls_.call("madvise", {page.value, kPageSize, advice});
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
