#include <protozero/pbf_builder.hpp>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "formats/gzip.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/pprof_comments.hpp"
#include "formats/pprof/pprof_schema.hpp"
#include "formats/pprof/pprof_timeline.hpp"
#include "profile/limits.hpp"

namespace sprof {
namespace pprof {
namespace {

template <typename Field>
using Builder = protozero::pbf_builder<Field>;

// An id is an index plus one; pprof reserves zero.
uint64_t id_of(size_t index) {
  return index + 1;
}

int64_t standard_error(const Value& value) {
  return std::llround(std::min(std::sqrt(value.variance), static_cast<double>(kMaxSum) / 2));
}

class Writer {
 public:
  explicit Writer(const Profile& profile) : profile_(profile) { intern(""); }

  std::string write(const std::string& run_id) {
    write_sample_types();
    write_stack_samples();
    write_gaps();
    write_calls();
    write_transfers();
    write_mappings();
    write_locations();
    write_functions();
    write_recording(run_id);
    if (profile_.recording.has_times) write_timeline_field();
    for (const std::string* text : strings_) out_.add_string(ProfileField::String, *text);
    return std::move(bytes_);
  }

 private:
  struct Label {
    int64_t key;
    int64_t text = 0;
    int64_t number = 0;
  };

  int64_t intern(std::string_view text) {
    const auto [entry, is_new] =
        string_ids_.try_emplace(std::string(text), static_cast<int64_t>(strings_.size()));
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
  }

  // What is written of a measure besides CPU and wall time.
  struct AddedColumns {
    MeasureId measure;
    bool has_samples;
    bool has_error;
  };

  void write_value_type(ProfileField field, ValueType value_type) {
    Builder<ValueTypeField> type(out_, field);
    type.add_int64(ValueTypeField::Type, intern(value_type.type));
    type.add_int64(ValueTypeField::Unit, intern(value_type.unit));
  }

  void write_sample_types() {
    size_t written = 0;
    const auto write = [&](ValueType type) {
      write_value_type(ProfileField::SampleType, type);
      ++written;
    };
    const Recording& recording = profile_.recording;
    columns_ = {kSamples};
    if (recording.measures[kCpuTime].is_recorded) columns_.push_back(kCpu);
    if (recording.has_wall_time()) columns_.push_back(kWall);
    if (profile_.has_calls()) columns_.insert(columns_.end(), {kCalls, kEntries});
    if (recording.cycles_per_second > 0) {
      columns_.insert(columns_.end(),
                      {kArcCycles, kExits, kCallsOut, kReturnsIn, kTotalCycles, kSelfCycles});
    }
    if (!profile_.transfers.empty()) columns_.push_back(kTransfers);
    numbering_.sample_types.resize(recording.measures.size());
    for (const Column column : columns_) {
      if (column == kCpu) numbering_.sample_types[kCpuTime] = written;
      if (column == kWall) numbering_.sample_types[kWallTime] = written;
      write(kColumns[column]);
    }
    for (MeasureId id = kFirstAddedMeasure; id < recording.measure_count(); ++id) {
      const Measure& measure = recording.measures[id];
      if (!measure.is_recorded) continue;
      numbering_.sample_types[id] = written;
      const bool has_own_samples = std::ranges::any_of(profile_.samples, [&](const Sample& sample) {
        return sample.values[id].samples != sample.values.count;
      });
      added_.push_back({id, has_own_samples, measure.is_estimate});
      write({measure.name, measure.unit});
      if (has_own_samples) write({measure.name + std::string(kSamplesSuffix), "count"});
      if (measure.is_estimate) write({measure.name + std::string(kErrorSuffix), measure.unit});
    }
  }

  Label text_label(std::string_view key, std::string_view text) {
    return {intern(key), intern(text)};
  }

  std::vector<Label> labels_of(const ProfiledThread& thread) {
    std::vector<Label> labels;
    if (thread.pid != 0) labels.push_back({intern(kPidLabel), 0, thread.pid});
    if (thread.tid != 0) labels.push_back({intern(kTidLabel), 0, thread.tid});
    if (!thread.name.empty()) labels.push_back(text_label(kThreadLabel, thread.name));
    if (!thread.process_name.empty()) {
      labels.push_back(text_label(kProcessLabel, thread.process_name));
    }
    if (!thread.process_title.empty()) {
      labels.push_back(text_label(kTitleLabel, thread.process_title));
    }
    for (const Labels* user_labels : {&profile_.recording.labels, &thread.labels}) {
      for (const auto& [key, value] : *user_labels) {
        const std::string prefix(is_reserved_label(key) ? kUserLabelPrefix : "");
        labels.push_back(text_label(prefix + key, value));
      }
    }
    return labels;
  }

  void write_sample(const std::vector<uint64_t>& locations, ColumnValues figures,
                    const std::vector<Label>& labels, const Values& values = {}) {
    figures[kSamples] = static_cast<int64_t>(values.count);
    figures[kCpu] = values.cpu.count();
    figures[kWall] = values.wall.count();
    Builder<SampleField> sample(out_, ProfileField::Sample);
    sample.add_packed_uint64(SampleField::LocationId, locations.begin(), locations.end());
    {
      protozero::packed_field_int64 packed(sample, static_cast<uint32_t>(SampleField::Value));
      for (const Column column : columns_) packed.add_element(figures[column]);
      for (const AddedColumns& added : added_) {
        const Value value = values[added.measure];
        packed.add_element(value.amount);
        if (added.has_samples) packed.add_element(static_cast<int64_t>(value.samples));
        if (added.has_error) packed.add_element(standard_error(value));
      }
    }
    write_labels(sample, labels);
  }

  static void write_labels(Builder<SampleField>& sample, const std::vector<Label>& labels) {
    for (const Label& label : labels) {
      Builder<LabelField> field(sample, SampleField::Label);
      field.add_int64(LabelField::Key, label.key);
      if (label.text != 0) field.add_int64(LabelField::Text, label.text);
      if (label.number != 0) field.add_int64(LabelField::Number, label.number);
    }
  }

  void write_stack_samples() {
    std::vector<std::vector<Label>> thread_labels;
    thread_labels.reserve(profile_.threads.size());
    for (const ProfiledThread& thread : profile_.threads) {
      thread_labels.push_back(labels_of(thread));
    }
    std::vector<uint64_t> locations;
    std::vector<Label> labels;
    SampleId written = 0;
    for (const Sample& sample : profile_.samples) {
      numbering_.samples.push_back(sample.values.empty() ? kUnwrittenSample : written++);
      if (sample.values.empty()) continue;
      locations.clear();
      for (StackId at = sample.stack; at != kEmptyStack; at = profile_.stacks.caller(at)) {
        locations.push_back(id_of(profile_.stacks.leaf(at)));
      }
      labels = thread_labels[sample.thread];
      if (sample.state != ThreadState::Running) {
        labels.push_back(text_label(kStateLabel, kStates[static_cast<size_t>(sample.state)]));
      }
      write_sample(locations, {}, labels, sample.values);
    }
  }

  std::vector<Label> labels_of_kind(std::string_view kind, LabelSetId set) {
    std::vector<Label> labels = labels_of({.labels = profile_.label_sets[set]});
    labels.push_back(text_label(kKindLabel, kind));
    return labels;
  }

  // Each gap has a function and a location of its own, numbered after the profile's.
  void write_gaps() {
    for (size_t index = 0; index < profile_.gaps.size(); ++index) {
      const Gap& gap = profile_.gaps[index];
      const auto function = static_cast<FunctionId>(profile_.functions.size() + index);
      const size_t location = profile_.locations.size() + index;
      write_function(function, {.name = gap.name, .system_name = gap.name});
      write_location(location, {.lines = {{function}}});
      write_sample({id_of(location)}, {}, labels_of_kind(kGap, gap.labels), gap.values);
    }
  }

  void write_calls() {
    for (const Arc& arc : profile_.arcs) {
      ColumnValues values{};
      values[kCalls] = static_cast<int64_t>(arc.calls);
      values[kArcCycles] = static_cast<int64_t>(arc.timed_cycles.value_or(0));
      write_sample({id_of(arc.callee), id_of(arc.call_site)}, values,
                   labels_of_kind(arc.timed_cycles ? kTimedArc : kArc, arc.labels));
    }
    for (const ProbedFunction& function : profile_.probed_functions) {
      ColumnValues values{};
      values[kEntries] = static_cast<int64_t>(function.calls);
      std::string_view kind = kCounted;
      if (const auto& timing = function.timing) {
        kind = timing->is_estimate ? kTimedEstimate : kTimed;
        values[kExits] = static_cast<int64_t>(timing->exits);
        values[kCallsOut] = static_cast<int64_t>(timing->calls_out);
        values[kReturnsIn] = static_cast<int64_t>(timing->returns_in);
        values[kTotalCycles] = static_cast<int64_t>(timing->total_cycles);
        values[kSelfCycles] = static_cast<int64_t>(timing->self_cycles);
      }
      write_sample({id_of(function.entry)}, values, labels_of_kind(kind, function.labels));
    }
  }

  void write_transfers() {
    for (const Transfer& transfer : profile_.transfers) {
      ColumnValues values{};
      values[kTransfers] = static_cast<int64_t>(transfer.count);
      write_sample({id_of(transfer.to), id_of(transfer.from)}, values,
                   labels_of_kind(kTransfer, transfer.labels));
    }
  }

  void write_mapping(ModuleId index) {
    const Module& module = profile_.modules[index];
    Builder<MappingField> mapping(out_, ProfileField::Mapping);
    mapping.add_uint64(MappingField::Id, id_of(index));
    mapping.add_uint64(MappingField::Start, module.code.start.value);
    mapping.add_uint64(MappingField::Limit, module.code.end.value);
    mapping.add_uint64(MappingField::FileOffset, module.code_file_offset);
    mapping.add_int64(MappingField::FileName, intern(module.path));
    mapping.add_int64(MappingField::BuildId, intern(module.build_id));
    // Or pprof would look for the binary and name the addresses again.
    for (const MappingField known : {MappingField::HasFunctions, MappingField::HasFileNames,
                                     MappingField::HasLineNumbers, MappingField::HasInlineFrames}) {
      mapping.add_bool(known, true);
    }
  }

  // pprof takes the first mapping for the program.
  void write_mappings() {
    const std::optional<ModuleId> main = profile_.main_executable();
    if (main) write_mapping(*main);
    for (ModuleId module = 0; module < profile_.modules.size(); ++module) {
      if (module != main) write_mapping(module);
    }
  }

  void write_location(size_t index, const Location& location) {
    Builder<LocationField> message(out_, ProfileField::Location);
    message.add_uint64(LocationField::Id, id_of(index));
    if (location.module != kNoModule) {
      message.add_uint64(LocationField::MappingId, id_of(location.module));
    }
    message.add_uint64(LocationField::Address, location.address.value);
    for (const SourceLine& source : location.lines) {
      Builder<LineField> line(message, LocationField::Line);
      line.add_uint64(LineField::FunctionId, id_of(source.function));
      if (source.line != 0) line.add_int64(LineField::Line, source.line);
    }
  }

  void write_locations() {
    for (size_t index = 0; index < profile_.locations.size(); ++index) {
      write_location(index, profile_.locations[index]);
    }
  }

  void write_function(size_t index, const Function& function) {
    Builder<FunctionField> message(out_, ProfileField::Function);
    message.add_uint64(FunctionField::Id, id_of(index));
    message.add_int64(FunctionField::Name, intern(function.name));
    message.add_int64(FunctionField::SystemName, intern(function.system_name));
    message.add_int64(FunctionField::FileName, intern(function.file));
    message.add_int64(FunctionField::StartLine, function.start_line);
    if (!function.source_name.empty()) {
      message.add_int64(FunctionField::SourceName, intern(function.source_name));
    }
  }

  void write_functions() {
    for (size_t index = 0; index < profile_.functions.size(); ++index) {
      write_function(index, profile_.functions[index]);
    }
  }

  void write_recording(const std::string& run_id) {
    const Recording& recording = profile_.recording;
    const Measure& shown = recording.measure();
    const Measure& sampled =
        recording.was_sampled()
            ? recording.measures[recording.has_wall_time() ? kWallTime : kCpuTime]
            : shown;
    const bool has_only_calls =
        profile_.samples.empty() && profile_.has_calls() && recording.measures_time();
    out_.add_int64(ProfileField::TimeNanos,
                   nanoseconds(recording.start.time_since_epoch()).count());
    out_.add_int64(ProfileField::DurationNanos, recording.duration.count());
    write_value_type(ProfileField::PeriodType, {sampled.name, sampled.unit});
    if (recording.frequency != 0) {
      out_.add_int64(ProfileField::Period, 1'000'000'000 / recording.frequency);
    }
    out_.add_int64(ProfileField::DefaultSampleType,
                   intern(has_only_calls ? kColumns[kCalls].type : shown.name));
    for (const std::string& comment : write_comments(profile_, run_id)) {
      out_.add_int64(ProfileField::Comment, intern(comment));
    }
  }

  void write_timeline_field() {
    numbering_.string = [&](std::string_view text) { return intern(text); };
    numbering_.thread = [&](const ProfiledThread& thread) {
      std::string bytes;
      Builder<SampleField> sample(bytes);
      write_labels(sample, labels_of(thread));
      return bytes;
    };
    out_.add_bytes(ProfileField::Timeline, write_timeline(profile_, numbering_));
  }

  const Profile& profile_;
  TimelineNumbering numbering_;
  std::string bytes_;
  Builder<ProfileField> out_{bytes_};
  std::vector<Column> columns_;
  std::vector<AddedColumns> added_;
  std::unordered_map<std::string, int64_t> string_ids_;
  std::vector<const std::string*> strings_;
};

}  // namespace
}  // namespace pprof

std::string write_pprof(const Profile& profile, const std::string& run_id) {
  return gzip(pprof::Writer(profile).write(run_id));
}

}  // namespace sprof
