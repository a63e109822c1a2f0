#include <protozero/pbf_builder.hpp>

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "formats/pprof/pprof_timeline.hpp"

namespace sprof::pprof {
namespace {

// A packed field. Like numbers side by side compress far better than whole records do.
class PackedColumn {
 public:
  void add(uint64_t number) { protozero::add_varint_to_buffer(&bytes_, number); }
  void add(nanoseconds length) { add(static_cast<uint64_t>(length.count())); }
  void add_as_change(int64_t number) {
    add(protozero::encode_zigzag64(number - std::exchange(previous_, number)));
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  int64_t previous_ = 0;
};

class TimelineWriter {
 public:
  TimelineWriter(const Profile& profile, const TimelineNumbering& numbering)
      : profile_(profile), numbering_(numbering) {}

  std::string write() {
    out_.add_int64(TimelineField::Elapsed, profile_.recording.elapsed.count());
    out_.add_int64(TimelineField::Resolution, profile_.events.resolution().count());
    write_events();
    write_lock_holders();
    write_trace();
    write_slow_calls();
    write_distributions();
    for (const Gauge& gauge : profile_.gauges) write_gauge(gauge);
    return std::move(bytes_);
  }

 private:
  struct CallColumns {
    PackedColumn threads, functions, starts, durations, callees;
  };

  // Not while a nested message is open.
  uint64_t add_thread(const ProfiledThread& thread) {
    out_.add_bytes(TimelineField::Thread, numbering_.thread(thread));
    return thread_count_++;
  }

  uint64_t number_of(ThreadId thread) {
    const auto [entry, is_new] = threads_.try_emplace(thread);
    if (is_new) entry->second = add_thread(profile_.threads[thread]);
    return entry->second;
  }

  void write_events() {
    PackedColumn times, samples, amounts, types;
    int64_t previous_amount = 0;
    for (const Event& event : profile_.events.sorted()) {
      if (numbering_.samples[event.sample] == kUnwrittenSample) continue;
      if (!profile_.recording.measures[event.measure].is_recorded) continue;
      times.add_as_change(event.time / kEventTimeUnit);
      samples.add(numbering_.samples[event.sample]);
      const bool is_repeat = std::exchange(previous_amount, event.amount) == event.amount;
      amounts.add(is_repeat ? 0 : static_cast<uint64_t>(event.amount));
      types.add(numbering_.sample_types[event.measure]);
    }
    protozero::pbf_builder<EventsField> events(out_, TimelineField::Events);
    events.add_bytes(EventsField::Time, times.bytes());
    events.add_bytes(EventsField::Sample, samples.bytes());
    events.add_bytes(EventsField::Amount, amounts.bytes());
    events.add_bytes(EventsField::SampleType, types.bytes());
  }

  void write_lock_holders() {
    PackedColumn pairs;
    for (SampleId id = 0; id < profile_.samples.size(); ++id) {
      const ThreadId holder = profile_.samples[id].lock_holder;
      if (holder == kNoThread || numbering_.samples[id] == kUnwrittenSample) continue;
      pairs.add(numbering_.samples[id]);
      pairs.add(number_of(holder));
    }
    out_.add_bytes(TimelineField::LockHolders, pairs.bytes());
  }

  void add_call(CallColumns& columns, const Span& span) {
    columns.threads.add(number_of(span.thread));
    columns.functions.add(uint64_t{span.function} + 1);
    columns.starts.add_as_change(span.start.count());
    columns.durations.add(2 * std::max(span.duration, nanoseconds(0)) +
                          nanoseconds(span.is_open ? 1 : 0));
  }

  void write_calls(TimelineField field, const CallColumns& columns) {
    if (columns.threads.bytes().empty()) return;
    protozero::pbf_builder<CallsField> calls(out_, field);
    calls.add_bytes(CallsField::Thread, columns.threads.bytes());
    calls.add_bytes(CallsField::Function, columns.functions.bytes());
    calls.add_bytes(CallsField::Start, columns.starts.bytes());
    calls.add_bytes(CallsField::Duration, columns.durations.bytes());
    calls.add_bytes(CallsField::Callees, columns.callees.bytes());
  }

  // Calls come from one thread's log at a time, in about the order of their ends, so each starts
  // near the one before it.
  void write_trace() {
    CallColumns columns;
    for (const Span& span : profile_.trace) add_call(columns, span);
    write_calls(TimelineField::Trace, columns);
  }

  void write_slow_calls() {
    std::vector<const SlowCall*> calls;
    calls.reserve(profile_.slow_calls.size());
    for (const SlowCall& call : profile_.slow_calls) calls.push_back(&call);
    std::ranges::sort(calls, {}, [](const SlowCall* call) {
      return std::tuple(call->span.function, call->span.start, call->span.thread);
    });
    CallColumns columns;
    for (const SlowCall* call : calls) {
      add_call(columns, call->span);
      columns.callees.add(call->callees.size());
      for (const CalleeTime& callee : call->callees) {
        columns.callees.add(uint64_t{callee.function} + 1);
        columns.callees.add(callee.calls);
        columns.callees.add(std::max(callee.time, nanoseconds(0)));
      }
    }
    write_calls(TimelineField::SlowCalls, columns);
  }

  void write_distributions() {
    for (size_t index = 0; index < profile_.probed_functions.size(); ++index) {
      const auto& timing = profile_.probed_functions[index].timing;
      if (!timing || (timing->durations.empty() && timing->complete_from.count() == 0)) continue;
      const Distribution& durations = timing->durations;
      protozero::pbf_builder<DistributionField> message(out_, TimelineField::Distribution);
      message.add_uint64(DistributionField::Function, index);
      message.add_int64(DistributionField::Min, durations.min().count());
      message.add_int64(DistributionField::Max, durations.max().count());
      message.add_uint32(DistributionField::FirstBucket, durations.first_bucket());
      message.add_packed_uint64(DistributionField::Counts, durations.buckets().begin(),
                                durations.buckets().end());
      message.add_int64(DistributionField::CompleteFrom, timing->complete_from.count());
    }
  }

  void write_gauge(const Gauge& gauge) {
    const uint64_t owner =
        add_thread({.pid = gauge.pid, .labels = profile_.label_sets[gauge.labels]});
    PackedColumn times, values;
    for (const Gauge::Point& point : gauge.points) {
      times.add_as_change(point.time / kEventTimeUnit);
      values.add_as_change(point.value);
    }
    protozero::pbf_builder<GaugeField> message(out_, TimelineField::Gauge);
    message.add_int64(GaugeField::Name, numbering_.string(gauge.name));
    message.add_int64(GaugeField::Unit, numbering_.string(gauge.unit));
    message.add_uint64(GaugeField::Owner, owner);
    message.add_bytes(GaugeField::Time, times.bytes());
    message.add_bytes(GaugeField::Value, values.bytes());
  }

  const Profile& profile_;
  const TimelineNumbering& numbering_;
  std::string bytes_;
  protozero::pbf_builder<TimelineField> out_{bytes_};
  std::unordered_map<ThreadId, uint64_t> threads_;
  uint64_t thread_count_ = 0;
};

}  // namespace

std::string write_timeline(const Profile& profile, const TimelineNumbering& numbering) {
  return TimelineWriter(profile, numbering).write();
}

}  // namespace sprof::pprof
