#include "unwind/stack_reader.hpp"

namespace sprof {

bool StackReader::read_beyond(uint64_t address, std::span<uint8_t> out) {
  if (!snapshot_.read_more) return false;
  const uint64_t offset = address % kPageSize;
  if (offset + out.size() > kPageSize) return snapshot_.read_more(RuntimeAddress(address), out);
  if (page_address_ != address - offset) {
    page_address_.reset();
    if (!snapshot_.read_more(RuntimeAddress(address - offset), page_)) return false;
    page_address_ = address - offset;
  }
  std::memcpy(out.data(), &page_[offset], out.size());
  return true;
}

}  // namespace sprof
