#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

// Field numbers of pprof's profile.proto, and the names that sprof-files(5) gives to ours.
namespace sprof::pprof {

enum class ProfileField : uint32_t {
  SampleType = 1,
  Sample = 2,
  Mapping = 3,
  Location = 4,
  Function = 5,
  String = 6,
  TimeNanos = 9,
  DurationNanos = 10,
  PeriodType = 11,
  Period = 12,
  Comment = 13,
  DefaultSampleType = 14,
  Timeline = 1000,  // Ours.
};
enum class ValueTypeField : uint32_t { Type = 1, Unit };
enum class SampleField : uint32_t { LocationId = 1, Value, Label };
enum class LabelField : uint32_t { Key = 1, Text, Number };
enum class MappingField : uint32_t {
  Id = 1,
  Start,
  Limit,
  FileOffset,
  FileName,
  BuildId,
  HasFunctions,
  HasFileNames,
  HasLineNumbers,
  HasInlineFrames,
};
enum class LocationField : uint32_t { Id = 1, MappingId, Address, Line };
enum class LineField : uint32_t { FunctionId = 1, Line };
enum class FunctionField : uint32_t {
  Id = 1,
  Name,
  SystemName,
  FileName,
  StartLine,
  SourceName = 1000,  // Ours.
};

enum class TimelineField : uint32_t {
  Elapsed = 1,
  Resolution,
  Thread,
  Events,
  LockHolders,
  Trace,
  SlowCalls,
  Distribution,
  Gauge,
};
enum class EventsField : uint32_t { Time = 1, Sample, Amount, SampleType };
enum class CallsField : uint32_t { Thread = 1, Function, Start, Duration, Callees };
enum class DistributionField : uint32_t {
  Function = 1,
  Min,
  Max,
  FirstBucket,
  Counts,
  CompleteFrom
};
enum class GaugeField : uint32_t { Name = 1, Unit, Owner, Time, Value };
constexpr std::chrono::nanoseconds kEventTimeUnit = std::chrono::microseconds(1);

// The sample types that any profile of ours may have. Other measures follow them.
enum Column : uint8_t {
  kSamples,
  kCpu,
  kWall,
  kCalls,
  kEntries,
  kArcCycles,
  kExits,
  kCallsOut,
  kReturnsIn,
  kTotalCycles,
  kSelfCycles,
  kTransfers,
  kColumnCount,
};
using ColumnValues = std::array<int64_t, kColumnCount>;

struct ValueType {
  std::string_view type;
  std::string_view unit;
};
constexpr std::array<ValueType, kColumnCount> kColumns = {{
    {"samples", "count"},
    {"cpu", "nanoseconds"},
    {"wall", "nanoseconds"},
    {"calls", "count"},
    {"entries", "count"},
    {"timed_arc", "cycles"},
    {"exits", "count"},
    {"calls_out", "count"},
    {"returns_in", "count"},
    {"timed_total", "cycles"},
    {"timed_self", "cycles"},
    {"transfers", "count"},
}};

// Beside the column of any other measure: its number of samples, and its standard error.
constexpr std::string_view kSamplesSuffix = "_samples";
constexpr std::string_view kErrorSuffix = "_error";

constexpr std::string_view kPidLabel = "pid";
constexpr std::string_view kTidLabel = "tid";
constexpr std::string_view kThreadLabel = "thread";
constexpr std::string_view kProcessLabel = "process";
constexpr std::string_view kUserLabelPrefix = "label.";  // For a user's key that is one of ours.

constexpr std::string_view kStateLabel = "sprof.state";
// In the order of ThreadState. The first is written as no label at all.
constexpr std::array<std::string_view, 4> kStates = {"", "kernel", "waiting", "runnable"};

constexpr std::string_view kTitleLabel = "sprof.title";

constexpr std::string_view kKindLabel = "sprof.kind";
constexpr std::string_view kGap = "gap";
constexpr std::string_view kArc = "arc";
constexpr std::string_view kTimedArc = "timed_arc";
constexpr std::string_view kTransfer = "transfer";
constexpr std::string_view kCounted = "counted";
constexpr std::string_view kTimed = "timed";
constexpr std::string_view kTimedEstimate = "timed_estimate";

constexpr bool is_reserved_label(std::string_view key) {
  return key == kPidLabel || key == kTidLabel || key == kThreadLabel || key == kProcessLabel ||
         key.starts_with("sprof.") || key.starts_with(kUserLabelPrefix);
}

}  // namespace sprof::pprof
