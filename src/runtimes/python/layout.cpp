#include "runtimes/python/layout.hpp"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace sprof {
namespace {

// From kFirstWithOffsetTable on, a row has not the offsets but their places in CPython's table.
constexpr std::initializer_list<PythonLayout> kLayouts = {
#include "runtimes/python/layout_table.inc"
};
constexpr unsigned kFirstWithOffsetTable = 13;

constexpr std::string_view kCookie = "xdebugpy";
constexpr size_t kVersionPlace = 8;
constexpr size_t kFreeThreadedPlace = 16;
constexpr uint64_t kReleaseCandidate = 0xC;
constexpr uint64_t kLargestOffset = 1 << 20;

using Layout = PythonLayout;
constexpr auto kFieldsInOffsetTable = {&Layout::runtime_interpreters,
                                       &Layout::interpreter_next,
                                       &Layout::interpreter_threads,
                                       &Layout::interpreter_gil,
                                       &Layout::thread_next,
                                       &Layout::thread_pthread,
                                       &Layout::thread_tid,
                                       &Layout::thread_frame,
                                       &Layout::frame_previous,
                                       &Layout::frame_code,
                                       &Layout::frame_instruction,
                                       &Layout::frame_owner,
                                       &Layout::code_file,
                                       &Layout::code_name,
                                       &Layout::code_line_table,
                                       &Layout::code_first_line,
                                       &Layout::code_bytecode,
                                       &Layout::object_type,
                                       &Layout::object_size,
                                       &Layout::type_name,
                                       &Layout::bytes_data,
                                       &Layout::string_length,
                                       &Layout::string_state};

uint64_t table_entry(std::span<const uint8_t> table, size_t place) {
  uint64_t entry = UINT64_MAX;
  if (place + sizeof entry <= table.size()) std::memcpy(&entry, &table[place], sizeof entry);
  return entry;
}

Result<PythonLayout> row_of_version(unsigned major, unsigned minor) {
  const auto* row = std::ranges::find(kLayouts, minor, &PythonLayout::minor_version);
  if (major == 3 && row != kLayouts.end()) return *row;
  return Failure("it is Python {}.{}, and sprof knows 3.{} to 3.{}", major, minor,
                 kLayouts.begin()->minor_version, std::rbegin(kLayouts)->minor_version);
}

}  // namespace

bool is_known_python_version(unsigned minor) {
  return !!row_of_version(3, minor);
}

bool has_offset_table(std::span<const uint8_t> runtime) {
  return runtime.size() >= kCookie.size() &&
         std::ranges::equal(runtime.first(kCookie.size()), kCookie);
}

Result<PythonLayout> layout_from_offset_table(std::span<const uint8_t> runtime) {
  const uint64_t version = table_entry(runtime, kVersionPlace);
  Result<PythonLayout> layout = row_of_version(version >> 24 & 0xff, version >> 16 & 0xff);
  if (!layout) return layout;
  if (table_entry(runtime, kFreeThreadedPlace) != 0) return Failure("it is a free-threaded build");
  // The table's own layout is settled only then.
  if ((version >> 4 & 0xf) < kReleaseCandidate) return Failure("it is an alpha or beta release");
  for (const auto field : kFieldsInOffsetTable) {
    const uint64_t offset = table_entry(runtime, *layout.*field);
    if (offset > kLargestOffset || layout->minor_version < kFirstWithOffsetTable) {
      return Failure("its table of offsets makes no sense");
    }
    *layout.*field = static_cast<uint32_t>(offset);
  }
  return layout;
}

Result<PythonLayout> layout_of_version(unsigned major, unsigned minor) {
  Result<PythonLayout> layout = row_of_version(major, minor);
  if (layout && minor >= kFirstWithOffsetTable) return Failure("it has no table of offsets");
  return layout;
}

}  // namespace sprof
