#include "sampling/perf_ring.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <ctime>

#include "base/address.hpp"
#include "sampling/perf_plan.hpp"

namespace sprof {

perf_event_attr software_event(uint64_t kind) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.size = PERF_ATTR_SIZE_VER5;
  attributes.config = kind;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

FileDescriptor open_event(const perf_event_attr& attributes, pid_t tid, int cpu) {
  FileDescriptor event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  // The kernel hands out the lowest free number, so all below this one are in use.
  if (event && static_cast<size_t>(event.get()) >= descriptors_for_perf(descriptor_limit())) {
    event.close();
    errno = EMFILE;
  }
  return event;
}

std::unique_ptr<PerfRing> PerfRing::create(int cpu, size_t size, size_t watermark) {
  // An idle event of our own holds the ring: one of the target's would hang up with its thread.
  perf_event_attr attributes = software_event(PERF_COUNT_SW_DUMMY);
  attributes.watermark = 1;
  attributes.wakeup_watermark = static_cast<uint32_t>(watermark);
  FileDescriptor owner = open_event(attributes, 0, cpu);
  if (!owner) return nullptr;
  void* mapping =
      mmap(nullptr, kPageSize + size, PROT_READ | PROT_WRITE, MAP_SHARED, owner.get(), 0);
  if (mapping == MAP_FAILED) return nullptr;
  return std::unique_ptr<PerfRing>(new PerfRing(cpu, std::move(owner), mapping, size));
}

PerfRing::PerfRing(int cpu, FileDescriptor owner, void* mapping, size_t size)
    : cpu_(cpu),
      owner_(std::move(owner)),
      control_(static_cast<perf_event_mmap_page*>(mapping)),
      size_(size) {}

PerfRing::~PerfRing() {
  munmap(control_, pinned_bytes());
}

size_t PerfRing::pinned_bytes() const {
  return kPageSize + size_;
}

bool PerfRing::has_been_idle() {
  const uint64_t head = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
  return std::exchange(head_at_last_poll_, head) == head && control_->data_tail == head;
}

std::string_view PerfRing::front() {
  const uint64_t tail = control_->data_tail;
  if (!front_.empty() || tail == __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE)) {
    return front_;
  }
  const char* data = reinterpret_cast<const char*>(control_) + kPageSize;
  const size_t offset = tail % size_;
  perf_event_header header{};
  std::memcpy(&header, data + offset, sizeof header);  // Aligned, so it never wraps.
  if (offset + header.size <= size_) return front_ = {data + offset, header.size};
  unwrapped_.assign(data + offset, data + size_);
  unwrapped_.insert(unwrapped_.end(), data, data + (offset + header.size - size_));
  return front_ = {unwrapped_.data(), unwrapped_.size()};
}

void PerfRing::pop() {
  __atomic_store_n(&control_->data_tail, control_->data_tail + front_.size(), __ATOMIC_RELEASE);
  front_ = {};
}

}  // namespace sprof
