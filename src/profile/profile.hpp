#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"
#include "histogram/histogram.hpp"
#include "profile/stack_table.hpp"

namespace sprof {

using std::chrono::nanoseconds;
using FunctionId = uint32_t;
using ThreadId = uint32_t;  // An index into Profile::threads, not the kernel's id.

struct Module {
  std::string path;
  std::string build_id;
  unsigned word_size = 8;
  ElfRange code;  // Spans the executable segments.
  uint64_t code_file_offset = 0;
  bool is_program = false;
};

// As in pprof, `file` is the file of the lines that refer to this entry, so one function can have
// several entries. Views tell functions apart by module, name and start.
struct Function {
  std::string name;
  std::string system_name;
  std::string file;
  uint32_t start_line = 0;
  ModuleId module = kNoModule;
  ElfAddress start;  // Zero when inlined or unknown.
};

struct SourceLine {
  FunctionId function = 0;
  uint32_t line = 0;
};

// An instruction: the sampled one, or the last byte of a call. A marker such as "[truncated]" has
// no module and a single line.
struct Location {
  ModuleId module = kNoModule;
  ElfAddress address;
  std::vector<SourceLine> lines;  // Innermost first; all but the last are inlined.
};

constexpr const char* kTruncatedMarker = "[truncated]";  // Root of a stack that was cut.

struct ProfiledThread {
  int pid = 0;
  int tid = 0;
  std::string name;
  std::string process_name;
};

enum class ThreadState : uint8_t {
  Running,
  InKernel,  // Running in the kernel, on behalf of the leaf. Not every clock can tell.
  Waiting,   // The leaf is a marker that names the system call.
};

// Every sample of one thread with one stack and state.
struct Sample {
  ThreadId thread = 0;
  StackId stack = kEmptyStack;
  ThreadState state = ThreadState::Running;
  uint64_t count = 0;
  nanoseconds cpu{};
  nanoseconds wall{};  // Only in a wall-time profile.
};

// Time that the kernel charged to the target and no sample covers.
struct Gap {
  std::string name;  // Bracketed: "[lost samples]".
  nanoseconds cpu{};
  nanoseconds wall{};
};

// Exact calls from one call site to one function.
struct Arc {
  LocationId call_site = 0;
  LocationId callee = 0;  // The function's entry.
  uint64_t calls = 0;
  std::optional<uint64_t> timed_cycles;
};

// A function that carried a probe, whether or not it was called.
struct ProbedFunction {
  struct Timing {
    uint64_t exits = 0;
    uint64_t calls_out = 0;
    uint64_t returns_in = 0;
    uint64_t total_cycles = 0;
    uint64_t self_cycles = 0;
    bool is_estimate = false;  // Taken through breakpoints.
  };

  LocationId entry = 0;
  uint64_t calls = 0;  // More than its arcs add up to only if the arc table overflowed.
  std::optional<Timing> timing;
};

// How a profile was taken, and how far it can be trusted.
struct Recording {
  std::string run_id;  // 12 bytes, shared by the two files of a pair.
  std::string command;
  std::string clock;  // "perf", "ptrace", "itimer"; empty when nothing was sampled.
  std::string unwinder;
  unsigned frequency = 0;
  bool is_wall_time = false;
  bool is_checkpoint = false;
  std::chrono::system_clock::time_point start;
  nanoseconds duration{};
  std::optional<nanoseconds> kernel_cpu;  // The kernel's own figure for the target.
  uint64_t lost_samples = 0;
  double cycles_per_second = 0;  // Of the time-stamp counter; zero unless calls were timed.
  std::map<std::string, std::string> labels;
  std::vector<std::string> notes;  // One line each: what was lost, cut, refused or estimated.
};

struct Profile {
  Recording recording;
  std::vector<Module> modules;
  std::vector<Function> functions;
  std::vector<Location> locations;
  std::vector<ProfiledThread> threads;
  StackTable stacks;
  std::vector<Sample> samples;
  std::vector<Gap> gaps;
  std::vector<Arc> arcs;
  std::vector<ProbedFunction> probed_functions;
  Histogram histogram;
};

}  // namespace sprof
