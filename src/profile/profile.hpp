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
using LabelSetId = uint32_t;  // An index into Profile::label_sets.
using Labels = std::map<std::string, std::string>;
using ThreadId = uint32_t;  // An index into Profile::threads, not the kernel's id.

struct Module {
  std::string path;
  std::string build_id;
  unsigned word_size = 8;
  ElfRange code;  // Spans the executable segments.
  uint64_t code_file_offset = 0;
  bool is_program = false;
  bool has_file_offsets = false;  // In place of link-time addresses, which others do not record.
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
constexpr const char* kUnknownMarker = "[unknown]";
constexpr const char* kWaitingForCpuMarker = "[waiting for CPU]";

// Starts the note of a recording that an error of ours ended early.
constexpr const char* kIncompleteNotePrefix = "incomplete: ";

struct ProfiledThread {
  int pid = 0;
  int tid = 0;
  std::string name;
  std::string process_name;
  Labels labels;              // Beyond the recording's: what tells it apart in a sum of profiles.
  std::string process_title;  // Only if the process wrote one over its arguments.

  auto operator<=>(const ProfiledThread&) const = default;
};

enum class ThreadState : uint8_t {
  Running,
  InKernel,  // Running in the kernel, on behalf of the leaf. Not every clock can tell.
  Waiting,   // The leaf is a marker that names the system call.
  Runnable,  // Waiting for a CPU: wall time alone, and the leaf is kWaitingForCpuMarker.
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
  LabelSetId labels = 0;
};

// Exact calls from one call site to one function.
struct Arc {
  LocationId call_site = 0;
  LocationId callee = 0;  // The function's entry.
  uint64_t calls = 0;
  std::optional<uint64_t> timed_cycles;
  LabelSetId labels = 0;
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

    Timing& operator+=(const Timing& other);
  };

  LocationId entry = 0;
  uint64_t calls = 0;  // More than its arcs add up to only if the arc table overflowed.
  std::optional<Timing> timing;
  LabelSetId labels = 0;
};

// How a profile was taken, and how far it can be trusted.
struct Recording {
  std::string run_id;  // Shared by the two files of a pair; chosen when they are saved.
  std::string command;
  std::string clock;  // "perf", "ptrace", "itimer"; empty when nothing was sampled.
  std::string unwinder;
  unsigned frequency = 0;
  bool is_wall_time = false;
  bool has_runnable_time = false;  // Waiting for a CPU was measured, even if there was none.
  bool is_checkpoint = false;
  bool is_filtered = false;  // Samples were taken out, so it no longer covers the whole run.
  std::chrono::system_clock::time_point start;
  nanoseconds duration{};
  std::optional<nanoseconds> kernel_cpu;  // The kernel's own figure for the target.
  uint64_t lost_samples = 0;
  double cycles_per_second = 0;  // Of the time-stamp counter; zero unless calls were timed.
  Labels labels;
  std::vector<std::string> notes;  // One line each: what was lost, cut, refused or estimated.

  // Other tools also profile what is not time, such as "inuse_space" in "bytes". Sample::cpu then
  // holds that amount. Both are empty for CPU and wall time.
  std::string measure;
  std::string unit;  // Also empty for any other kind of time.

  bool measures_time() const { return unit.empty(); }
  bool is_incomplete() const;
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
  // Gaps and calls have no thread, so in a sum these say which files they came from.
  std::vector<Labels> label_sets = std::vector<Labels>(1);
  Histogram histogram;

  LocationId add_marker(const std::string& name);
  // Makes a CPU-time profile of a wall-time one. Waits go, or they would count among its samples.
  void keep_only_cpu_time();

  // The function whose machine code holds the location, whatever was inlined there.
  const Function& function_at(LocationId location) const {
    return functions[locations[location].lines.back().function];
  }

  // What reports add up, of a Sample or a Gap: wall time in a wall-time profile, else CPU time.
  int64_t weight_of(const auto& timed) const {
    return (recording.is_wall_time ? timed.wall : timed.cpu).count();
  }

  // False when only the leaves are known, so that callers' times can at best be estimated.
  bool has_stacks() const { return recording.unwinder != "none"; }
  bool has_calls() const { return !arcs.empty() || !probed_functions.empty(); }
  std::string module_name(ModuleId module) const;  // The file name; empty for kNoModule.

  // The program with the most samples, else the most calls; or a lone library.
  std::optional<ModuleId> main_executable() const;
};

}  // namespace sprof
