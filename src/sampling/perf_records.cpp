#include "sampling/perf_records.hpp"

#include <sys/sysmacros.h>

#include <algorithm>

#include "base/bytes.hpp"

namespace sprof {
namespace {

ByteReader body_of(std::string_view record) {
  return ByteReader(record.substr(sizeof(perf_event_header)));
}

perf_event_header header_of(std::string_view record) {
  return ByteReader(record).read<perf_event_header>();
}

std::string read_padded_text(ByteReader& reader) {
  const std::string_view rest = reader.take(reader.remaining());
  return std::string(rest.substr(0, rest.find('\0')));
}

// The addresses lie between markers that say whose they are.
std::span<const uint64_t> read_kernel_stack(ByteReader& reader) {
  const std::string_view bytes = reader.take(reader.read<uint64_t>() * sizeof(uint64_t));
  const std::span chain(reinterpret_cast<const uint64_t*>(bytes.data()),
                        bytes.size() / sizeof(uint64_t));
  if (chain.empty() || chain.front() != PERF_CONTEXT_KERNEL) return {};
  const auto is_marker = [](uint64_t entry) { return entry >= PERF_CONTEXT_MAX; };
  return {chain.begin() + 1, std::find_if(chain.begin() + 1, chain.end(), is_marker)};
}

}  // namespace

void request_records(perf_event_attr& attributes, uint32_t stack_window) {
  attributes.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                            PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = Registers::kPerfMask;
  attributes.sample_stack_user = stack_window;
  attributes.sample_id_all = 1;
  attributes.mmap = 1;
  attributes.mmap2 = 1;
  attributes.comm = 1;
  attributes.comm_exec = 1;
  attributes.task = 1;
}

void request_kernel_stacks(perf_event_attr& attributes) {
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_user = 1;
}

void request_samples_only(perf_event_attr& attributes) {
  attributes.mmap = 0;
  attributes.mmap2 = 0;
  attributes.comm = 0;
  attributes.comm_exec = 0;
  attributes.task = 0;
}

uint32_t record_type(std::string_view record) {
  return header_of(record).type;
}

Instant record_time(std::string_view record) {
  // Task, time and event id open a sample, and close every other record.
  const size_t offset = record_type(record) == PERF_RECORD_SAMPLE ? 16 : record.size() - 16;
  return Instant(nanoseconds(ByteReader(record.substr(offset)).read<int64_t>()));
}

PerfSample parse_sample(std::string_view record, uint64_t sample_type) {
  ByteReader reader = body_of(record);
  PerfSample parsed;
  RawSample& sample = parsed.sample;
  sample.snapshot.in_kernel =
      (header_of(record).misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  sample.task = reader.read<TaskId>();
  sample.time = Instant(nanoseconds(reader.read<int64_t>()));
  parsed.event_id = reader.read<uint64_t>();
  if ((sample_type & PERF_SAMPLE_CALLCHAIN) != 0) sample.kernel_stack = read_kernel_stack(reader);
  if (reader.read<uint64_t>() == PERF_SAMPLE_REGS_ABI_NONE) return parsed;
  sample.snapshot.registers = Registers::from_perf(reader.read<Registers::PerfValues>()).dwarf();
  if (const std::string_view window = reader.take(reader.read<uint64_t>()); !window.empty()) {
    const std::string_view copied = window.substr(0, reader.read<uint64_t>());
    sample.snapshot.stack = {reinterpret_cast<const uint8_t*>(copied.data()), copied.size()};
  }
  return parsed;
}

PerfTaskChange parse_task_change(std::string_view record) {
  const auto [pid, parent_pid, tid] = body_of(record).read<std::array<pid_t, 3>>();
  return {{pid, tid}, parent_pid};
}

PerfName parse_name(std::string_view record) {
  ByteReader reader = body_of(record);
  return {reader.read<TaskId>(), read_padded_text(reader),
          (header_of(record).misc & PERF_RECORD_MISC_COMM_EXEC) != 0};
}

PerfMapping parse_mapping(std::string_view record) {
  ByteReader reader = body_of(record);
  PerfMapping parsed{reader.read<TaskId>()};
  const auto [start, size, file_offset] = reader.read<std::array<uint64_t, 3>>();
  const auto [major, minor] = reader.read<std::array<uint32_t, 2>>();
  const auto [inode, generation, protection_and_flags] = reader.read<std::array<uint64_t, 3>>();
  parsed.mapping = {.range = {RuntimeAddress(start), RuntimeAddress(start + size)},
                    .file_offset = file_offset,
                    .device = makedev(major, minor),
                    .inode = inode,
                    .executable = true,
                    .path = read_padded_text(reader)};
  return parsed;
}

uint64_t parse_lost_count(std::string_view record) {
  return body_of(record).read<std::array<uint64_t, 2>>()[1];
}

}  // namespace sprof
