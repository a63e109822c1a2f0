#pragma once

#include <compare>
#include <cstdint>
#include <functional>

namespace sprof {

// An address that cannot be mixed up with one from another address space.
template <typename Space>
struct Address {
  uint64_t value = 0;

  constexpr Address() = default;
  constexpr explicit Address(uint64_t raw) : value(raw) {}

  constexpr auto operator<=>(const Address&) const = default;
  constexpr Address operator+(uint64_t bytes) const { return Address(value + bytes); }
  constexpr Address operator-(uint64_t bytes) const { return Address(value - bytes); }
  constexpr uint64_t operator-(Address other) const { return value - other.value; }
};

using ElfAddress = Address<struct LinkTimeSpace>;     // As linked: what nm and addr2line use.
using RuntimeAddress = Address<struct ProcessSpace>;  // In a running process.

template <typename AddressType>
struct Range {
  AddressType start;
  AddressType end;  // Exclusive.

  constexpr bool contains(AddressType at) const { return start <= at && at < end; }
  constexpr bool overlaps(Range other) const { return start < other.end && other.start < end; }
  constexpr uint64_t size() const { return end - start; }
  constexpr bool operator==(const Range&) const = default;
};

using ElfRange = Range<ElfAddress>;
using RuntimeRange = Range<RuntimeAddress>;

// What the loader added to a module's link-time addresses.
struct LoadBias {
  uint64_t value = 0;

  constexpr ElfAddress to_elf(RuntimeAddress at) const { return ElfAddress(at.value - value); }
  constexpr RuntimeAddress to_runtime(ElfAddress at) const {
    return RuntimeAddress(at.value + value);
  }
  constexpr RuntimeRange to_runtime(ElfRange range) const {
    return {to_runtime(range.start), to_runtime(range.end)};
  }
  constexpr bool operator==(const LoadBias&) const = default;
};

constexpr uint64_t kPageSize = 4096;

constexpr uint64_t page_start(uint64_t offset) {
  return offset / kPageSize * kPageSize;
}

constexpr uint64_t whole_pages(uint64_t bytes) {
  return page_start(bytes + kPageSize - 1);
}

// An index into the modules of a recording or a profile.
using ModuleId = uint32_t;
constexpr ModuleId kNoModule = UINT32_MAX;

}  // namespace sprof

template <typename Space>
struct std::hash<sprof::Address<Space>> {
  size_t operator()(sprof::Address<Space> address) const noexcept { return address.value; }
};
