#include <map>

#include "formats/pprof/pprof_timeline.hpp"
#include "profile/limits.hpp"

namespace sprof::pprof {
namespace {

uint64_t checked_below(uint64_t number, uint64_t limit, const char* what) {
  if (number >= limit) throw Error("its timeline has {} that is out of range", what);
  return number;
}

nanoseconds checked_length(uint64_t number) {
  return nanoseconds(checked_below(number, kMaxTime, "a time"));
}

// A packed field of a message. Reading past its end throws.
class PackedReader {
 public:
  template <typename Field>
  PackedReader(std::string_view message, Field wanted) {
    for_each_field<Field>(
        message, [](auto, auto) {},
        [&](Field field, std::string_view bytes) {
          if (field == wanted) rest_ = bytes;
        });
  }
  explicit PackedReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }

  uint64_t next() {
    const char* at = rest_.data();
    const uint64_t number = protozero::decode_varint(&at, rest_.data() + rest_.size());
    rest_.remove_prefix(static_cast<size_t>(at - rest_.data()));
    return number;
  }

  // Of numbers that are written as the change from the one before.
  int64_t next_changed(int64_t limit) {
    if (__builtin_add_overflow(previous_, protozero::decode_zigzag64(next()), &previous_) ||
        previous_ > limit || previous_ < -limit) {
      throw Error("its timeline has a time or a level that is out of range");
    }
    return previous_;
  }
  nanoseconds next_time(nanoseconds unit) { return next_changed(kMaxTime / unit.count()) * unit; }

 private:
  std::string_view rest_;
  int64_t previous_ = 0;
};

class TimelineReader {
 public:
  TimelineReader(Messages& file, const ColumnMap& columns, const TimelineThreads& threads,
                 Profile& profile)
      : file_(file), columns_(columns), thread_table_(threads), profile_(profile) {}

  void read(std::string_view timeline) {
    const NumberFields<TimelineField> numbers(timeline);
    profile_.recording.has_times = true;
    profile_.recording.elapsed = checked_length(numbers[TimelineField::Elapsed]);
    profile_.events.inherit_resolution(checked_length(numbers[TimelineField::Resolution]));
    const auto skip = [](auto, auto) {};
    for_each_field<TimelineField>(timeline, skip, [&](TimelineField field, std::string_view bytes) {
      if (field == TimelineField::Thread) threads_.push_back({thread_table_.read(bytes)});
      check_table_size(threads_.size(), "threads");
    });
    for_each_field<TimelineField>(timeline, skip, [&](TimelineField field, std::string_view bytes) {
      switch (field) {
        case TimelineField::Events: return read_events(bytes);
        case TimelineField::LockHolders: return read_lock_holders(PackedReader(bytes));
        case TimelineField::Trace:
        case TimelineField::SlowCalls: return read_calls(bytes, field == TimelineField::SlowCalls);
        case TimelineField::Distribution: return read_distribution(bytes);
        case TimelineField::Gauge: return read_gauge(bytes);
        default: return;
      }
    });
  }

 private:
  struct ListedThread {
    ProfiledThread thread;
    ThreadId id = kNoThread;
  };

  ListedThread& listed(uint64_t number) {
    return threads_[checked_below(number, threads_.size(), "a thread")];
  }
  ThreadId thread(uint64_t number) {
    ListedThread& entry = listed(number);
    if (entry.id == kNoThread) entry.id = thread_table_.add(entry.thread);
    return entry.id;
  }
  SampleId sample(uint64_t number) const {
    return static_cast<SampleId>(checked_below(number, profile_.samples.size(), "a sample"));
  }

  // Views add these up without checks of their own.
  static int64_t add_to(uint64_t& sum, uint64_t amount) {
    sum += checked_below(amount, uint64_t{kMaxSum} - sum, "a sum");
    return static_cast<int64_t>(amount);
  }

  void count_entry() {
    if (++entries_ > kMaxTimelineEntries) {
      throw Error("its timeline has more than {} entries", kMaxTimelineEntries);
    }
  }

  void read_events(std::string_view message) {
    PackedReader times(message, EventsField::Time);
    PackedReader samples(message, EventsField::Sample);
    PackedReader amounts(message, EventsField::Amount);
    PackedReader types(message, EventsField::SampleType);
    for (uint64_t amount = 0; !times.empty(); count_entry()) {
      if (const uint64_t next = amounts.next(); next != 0) amount = next;
      const std::optional<MeasureId> measure = columns_.measure_at(types.next());
      if (!measure || amount == 0) throw Error("its timeline has an event that measures nothing");
      profile_.events.add({times.next_time(kEventTimeUnit), add_to(amounts_, amount),
                           sample(samples.next()), *measure},
                          profile_.samples);
    }
  }

  void read_lock_holders(PackedReader pairs) {
    while (!pairs.empty()) {
      const SampleId waiter = sample(pairs.next());
      profile_.samples[waiter].lock_holder = thread(pairs.next());
    }
  }

  nanoseconds call_time(uint64_t number) {
    add_to(call_times_, number);
    return checked_length(number);
  }

  void read_calls(std::string_view message, bool are_slow) {
    PackedReader threads(message, CallsField::Thread);
    PackedReader functions(message, CallsField::Function);
    PackedReader starts(message, CallsField::Start);
    PackedReader durations(message, CallsField::Duration);
    PackedReader callees(message, CallsField::Callees);
    for (; !threads.empty(); count_entry()) {
      const uint64_t duration = durations.next();
      const Span span{starts.next_time(nanoseconds(1)), call_time(duration / 2),
                      thread(threads.next()), file_.locations.index_of(functions.next()),
                      duration % 2 != 0};
      if (!are_slow) {
        profile_.trace.push_back(span);
        continue;
      }
      SlowCall& call = profile_.slow_calls.emplace_back(SlowCall{span});
      check_table_size(profile_.slow_calls.size(), "slow calls");
      for (uint64_t left = callees.next(); left > 0; --left, count_entry()) {
        call.callees.push_back(
            {file_.locations.index_of(callees.next()), callees.next(), call_time(callees.next())});
      }
    }
  }

  void read_distribution(std::string_view message) {
    const NumberFields<DistributionField> fields(message);
    std::vector<ProbedFunction>& functions = profile_.probed_functions;
    auto& timing = functions[checked_below(fields[DistributionField::Function], functions.size(),
                                           "a function")]
                       .timing;
    if (!timing) throw Error("its timeline has durations for a function that was not timed");
    timing->complete_from = checked_length(fields[DistributionField::CompleteFrom]);
    Distribution durations;
    uint64_t bucket = fields[DistributionField::FirstBucket];
    for (PackedReader counts(message, DistributionField::Counts); !counts.empty(); count_entry()) {
      const uint64_t count = counts.next();
      add_to(call_counts_, count);
      durations.add_to_bucket(
          static_cast<uint32_t>(checked_below(bucket++, Distribution::kBucketCount, "a bucket")),
          count);
    }
    if (durations.empty()) return;
    durations.include(checked_length(fields[DistributionField::Min]));
    durations.include(checked_length(fields[DistributionField::Max]));
    timing->durations = std::move(durations);
  }

  void read_gauge(std::string_view message) {
    const NumberFields<GaugeField> fields(message);
    const ProfiledThread& owner = listed(fields[GaugeField::Owner]).thread;
    Gauge gauge{file_.copy_text(fields[GaugeField::Name]),
                file_.copy_text(fields[GaugeField::Unit]), owner.pid};
    if (!owner.labels.empty()) {
      const auto [entry, is_new] = label_sets_.try_emplace(
          owner.labels, static_cast<LabelSetId>(profile_.label_sets.size()));
      if (is_new) profile_.label_sets.push_back(owner.labels);
      gauge.labels = entry->second;
    }
    PackedReader values(message, GaugeField::Value);
    for (PackedReader times(message, GaugeField::Time); !times.empty(); count_entry()) {
      const Gauge::Point point{times.next_time(kEventTimeUnit), values.next_changed(kMaxSum)};
      if (!gauge.points.empty() && point.time < gauge.points.back().time) {
        throw Error("its timeline has levels that are out of order");
      }
      gauge.points.push_back(point);
    }
    profile_.gauges.push_back(std::move(gauge));
    check_table_size(profile_.gauges.size(), "gauges");
  }

  Messages& file_;
  const ColumnMap& columns_;
  const TimelineThreads& thread_table_;
  Profile& profile_;
  std::vector<ListedThread> threads_;
  std::map<Labels, LabelSetId> label_sets_;
  size_t entries_ = 0;
  uint64_t amounts_ = 0;
  uint64_t call_times_ = 0;
  uint64_t call_counts_ = 0;
};

}  // namespace

void read_timeline(Messages& file, const ColumnMap& columns, const TimelineThreads& threads,
                   Profile& profile) {
  if (file.timeline) TimelineReader(file, columns, threads, profile).read(*file.timeline);
}

}  // namespace sprof::pprof
