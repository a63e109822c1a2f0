#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

// The syntax of `perf script` text. Its -F option can leave out any field, but cannot reorder them:
//
//     COMM PID/TID [CPU] MISC TOD TIME: PERIOD EVENT: DETAILS IP SYMBOL+OFFSET (MODULE)
//
// With call chains, each frame has a line of its own, and an empty line ends the sample.
namespace sprof::perf_script {

struct FrameLine {
  uint64_t address = 0;
  std::string_view symbol;  // These two are empty where unknown.
  std::string_view module;
  bool is_inlined = false;
};

struct SampleLine {
  std::string_view thread_name;
  int pid = 0;
  int tid = 0;
  std::optional<std::chrono::nanoseconds> time;
  std::optional<uint64_t> period;
  std::string_view event;
  std::string_view details;  // What follows the event.
  std::optional<FrameLine> frame;
};

// What `-F +srcline` prints below a frame.
struct PositionLine {
  std::string_view file;  // Empty where unknown.
  uint32_t line = 0;
  bool is_inlined = false;
};

SampleLine parse_sample_line(std::string_view line);
std::optional<FrameLine> parse_frame_line(std::string_view line);
PositionLine parse_position_line(std::string_view line);

// Of a line that --show-lost-events adds; zero for any other.
uint64_t lost_samples_in(std::string_view details);

bool is_comment(std::string_view line);
bool is_padded_chain_line(std::string_view line);  // As perf prints it; "\tadd eax" is not.

size_t length_of_line(std::string_view text);  // Of the first, without its ending.

}  // namespace sprof::perf_script
