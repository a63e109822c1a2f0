#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/file_descriptor.hpp"
#include "base/result.hpp"
#include "os/procfs.hpp"
#include "tracer/inject/remote_calls.hpp"

namespace sprof {

// Memory that we and the target both map, so that what it holds outlives the target. The target
// can write anything there: no size or pointer is ever taken from it unchecked.
class SharedRegion {
 public:
  SharedRegion(std::span<uint8_t> local, RuntimeAddress remote) : local_(local), remote_(remote) {}
  SharedRegion(const SharedRegion&) = delete;
  SharedRegion& operator=(const SharedRegion&) = delete;
  ~SharedRegion();

  size_t size() const { return local_.size(); }
  RuntimeAddress remote(size_t offset = 0) const { return remote_ + offset; }
  template <typename Record>
  Record* at(size_t offset) const {
    return reinterpret_cast<Record*>(&local_[offset]);
  }

 private:
  std::span<uint8_t> local_;
  RuntimeAddress remote_;
};

// Maps and unmaps memory in a target. Its other threads must be frozen: a descriptor of ours is
// open in it for a moment.
class TargetMapper {
 public:
  // What is mapped is noted in `mapped`, and struck off when it is unmapped.
  TargetMapper(Tracer& tracer, Thread& thread, std::vector<RuntimeRange>& mapped);

  // The target may read and execute this, but only we can write it.
  Result<RuntimeRange> map_code(uint64_t size, std::optional<RuntimeRange> near = {});
  Result<RuntimeRange> map_read_only(uint64_t size);
  Result<RuntimeRange> map_private(uint64_t size);  // Writable, and copied by a fork.

  // `over` is a part of an earlier mapping of ours.
  Result<std::shared_ptr<SharedRegion>> map_shared(uint64_t size, RuntimeAddress over = {});
  void unmap(RuntimeRange range);

  // Has a page of a file read from it again, which undoes our patches without a write. Gives false
  // for memory that has no file behind it.
  bool reload_from_file(RuntimeAddress page);

 private:
  Result<RuntimeRange> map(RuntimeAddress at, uint64_t size, int protection, int flags,
                           int64_t descriptor = -1);
  Result<std::shared_ptr<SharedRegion>> share(int descriptor, uint64_t size, RuntimeAddress over);
  Result<uint64_t> call(std::string_view name, std::initializer_list<uint64_t> arguments);

  Thread& thread_;
  RemoteCalls calls_;
  std::vector<RuntimeRange>& mapped_;
};

// Free space that a 32-bit displacement reaches from all of `near`, out of the way of the heap and
// the stack.
std::optional<RuntimeAddress> find_gap(const std::vector<Mapping>& mappings, RuntimeRange near,
                                       uint64_t size);

}  // namespace sprof
