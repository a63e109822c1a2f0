#pragma once

#include <linux/perf_event.h>

#include <string_view>

#include "sampling/clock.hpp"

// What we ask the kernel to write into a ring, and how to read it back.
namespace sprof {

void request_records(perf_event_attr& attributes, uint32_t stack_window);
void request_kernel_stacks(perf_event_attr& attributes);
void request_samples_only(perf_event_attr& attributes);  // Another event tells of tasks and code.

uint32_t record_type(std::string_view record);
Instant record_time(std::string_view record);

struct PerfSample {
  RawSample sample;  // Borrows from the record.
  uint64_t event_id = 0;
};

struct PerfTaskChange {
  TaskId task;
  pid_t parent_pid = 0;
};

struct PerfName {
  TaskId task;
  std::string name;
  bool is_exec = false;
};

struct PerfMapping {
  TaskId task;
  Mapping mapping;
};

PerfSample parse_sample(std::string_view record, uint64_t sample_type);
PerfTaskChange parse_task_change(std::string_view record);
PerfName parse_name(std::string_view record);
PerfMapping parse_mapping(std::string_view record);
uint64_t parse_lost_count(std::string_view record);

}  // namespace sprof
