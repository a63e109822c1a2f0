#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/pprof_comments.hpp"
#include "formats/pprof/pprof_messages.hpp"
#include "profile/limits.hpp"
#include "profile/totals.hpp"

namespace sprof {
namespace pprof {
namespace {

std::optional<int64_t> nanoseconds_per(std::string_view unit) {
  if (unit == "nanoseconds" || unit == "nanosecond" || unit == "ns") return 1;
  if (unit == "microseconds" || unit == "microsecond" || unit == "us") return 1'000;
  if (unit == "milliseconds" || unit == "millisecond" || unit == "ms") return 1'000'000;
  if (unit == "seconds" || unit == "second" || unit == "s") return 1'000'000'000;
  return std::nullopt;
}

int64_t checked_product(uint64_t value, int64_t factor) {
  if (static_cast<int64_t>(value) < 0) {
    throw Error("it has negative values, as a difference of profiles does; use 'sprof diff'");
  }
  int64_t product = 0;
  if (__builtin_mul_overflow(value, factor, &product)) throw Error("a value in it is too large");
  return product;
}

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : file_(bytes), is_ours_(has_our_format(file_.comments)) {}

  Profile read(const std::string& sample_type) {
    read_mappings();
    read_functions();
    if (is_ours_) read_comments(file_.comments, profile_);
    read_locations();
    read_recording();
    choose_columns(sample_type);
    for (const std::string_view message : file_.samples) read_sample(message);
    if (is_ours_ && sample_type == "cpu") profile_.keep_only_cpu_time();
    check_sums_fit(profile_);
    return std::move(profile_);
  }

 private:
  // Where one of our measures stands among a sample's values.
  struct Column {
    Measure measure;
    size_t position;
    int64_t factor = 1;
  };

  void read_mappings() {
    for (const Table::Row& row : file_.mappings.rows()) {
      const NumberFields<MappingField> fields(row.message);
      Module module{.path = file_.copy_text(fields[MappingField::FileName]),
                    .build_id = file_.copy_text(fields[MappingField::BuildId]),
                    .code = {ElfAddress(fields[MappingField::Start]),
                             ElfAddress(fields[MappingField::Limit])},
                    .code_file_offset = fields[MappingField::FileOffset],
                    .is_program = row.id == file_.first_mapping_id};
      // Others give run-time addresses. File offsets are the same wherever a module was loaded.
      shifts_.push_back(is_ours_ ? 0 : module.code.start.value - module.code_file_offset);
      module.code = {module.code.start - shifts_.back(), module.code.end - shifts_.back()};
      module.has_file_offsets = !is_ours_;
      profile_.modules.push_back(std::move(module));
    }
  }

  void read_functions() {
    profile_.functions.reserve(file_.functions.rows().size());
    for (const Table::Row& row : file_.functions.rows()) {
      const NumberFields<FunctionField> fields(row.message);
      Function function{file_.copy_text(fields[FunctionField::Name]),
                        file_.copy_text(fields[FunctionField::SystemName]),
                        file_.copy_text(fields[FunctionField::FileName]),
                        static_cast<uint32_t>(fields[FunctionField::StartLine])};
      if (function.name.empty()) function.name = function.system_name;
      if (function.name.empty()) function.name = kUnknownMarker;
      profile_.functions.push_back(std::move(function));
    }
  }

  void read_line(std::string_view message, Location& location) {
    const NumberFields<LineField> fields(message);
    if (fields[LineField::FunctionId] == 0) return;
    const FunctionId function = file_.functions.index_of(fields[LineField::FunctionId]);
    profile_.functions[function].module = location.module;
    location.lines.push_back({function, static_cast<uint32_t>(fields[LineField::Line])});
    if (location.lines.size() > kMaxInlineDepth) {
      throw Error("it has more than {} inlined calls at one address", kMaxInlineDepth);
    }
  }

  void read_locations() {
    profile_.locations.reserve(file_.locations.rows().size());
    for (const Table::Row& row : file_.locations.rows()) {
      const NumberFields<LocationField> fields(row.message);
      Location location{.address = ElfAddress(fields[LocationField::Address])};
      if (fields[LocationField::MappingId] != 0) {
        location.module = file_.mappings.index_of(fields[LocationField::MappingId]);
        location.address = location.address - shifts_[location.module];
      }
      for_each_field<LocationField>(
          row.message, [](auto, auto) {},
          [&](LocationField field, std::string_view line) {
            if (field == LocationField::Line) read_line(line, location);
          });
      if (location.lines.empty()) name_by_address(location);
      profile_.locations.push_back(std::move(location));
    }
  }

  void name_by_address(Location& location) {
    const std::string_view module =
        location.module == kNoModule ? "" : file_name(profile_.modules[location.module].path);
    location.lines.push_back({static_cast<FunctionId>(profile_.functions.size())});
    profile_.functions.push_back(
        {.name = fmt::format("{}{}{:#x}", module.substr(0, 255), module.empty() ? "" : "+",
                             location.address.value),
         .module = location.module});
  }

  void read_recording() {
    Recording& recording = profile_.recording;
    recording.start = std::chrono::system_clock::time_point(
        nanoseconds(static_cast<int64_t>(file_.numbers[ProfileField::TimeNanos])));
    recording.duration = nanoseconds(file_.numbers[ProfileField::DurationNanos]);
    if (is_ours_) return;
    if (const auto unit = nanoseconds_per(file_.period_type.unit)) {
      period_ = checked_product(file_.numbers[ProfileField::Period], *unit);
      if (period_ > 0) {
        recording.frequency = static_cast<unsigned>((1'000'000'000 + period_ / 2) / period_);
      }
    }
    if (const auto program = profile_.main_executable()) {
      recording.command = profile_.module_name(*program);
    }
  }

  std::optional<size_t> position_of(std::string_view type) const {
    for (size_t position = 0; position < file_.sample_types.size(); ++position) {
      if (file_.sample_types[position].type == type) return position;
    }
    return std::nullopt;
  }

  size_t position_of_weight(const std::string& wanted) const {
    if (wanted.empty()) {
      return position_of(file_.text(file_.numbers[ProfileField::DefaultSampleType]))
          .value_or(file_.sample_types.size() - 1);
    }
    if (const auto position = position_of(wanted)) return *position;
    std::string known;
    for (const ValueType& type : file_.sample_types) {
      if (known.size() < 200) known += fmt::format(" {:.40}", std::string(type.type));
    }
    throw Error("it has no sample type '{}'; it has:{}", wanted, known);
  }

  void choose_columns(const std::string& wanted) {
    Recording& recording = profile_.recording;
    const size_t position = position_of_weight(wanted);
    const ValueType weight = file_.sample_types[position];
    if (is_ours_ && position_of(kMeasures[kCpu].type)) {
      for (uint8_t measure = 0; measure < kMeasureCount; ++measure) {
        if (const auto found = position_of(kMeasures[measure].type)) {
          columns_.push_back({static_cast<Measure>(measure), *found});
        }
      }
      if (!wanted.empty() && wanted != "cpu" && wanted != "wall") {
        throw Error("--sample-type must be cpu or wall for a profile that sprof recorded");
      }
      recording.is_wall_time = position_of(kMeasures[kWall].type).has_value();
      return;
    }

    const bool counts_samples = weight.type == "samples" || weight.type == "sample";
    if (const auto samples = counts_samples ? position : position_of("samples")) {
      columns_.push_back({kSamples, *samples});
    }
    std::optional<int64_t> factor = nanoseconds_per(weight.unit);
    std::string_view measure = weight.type;
    if (counts_samples && period_ > 0) {
      factor = period_;
      measure = file_.period_type.type;
    }
    recording.is_wall_time = factor && measure == "wall";
    columns_.push_back({recording.is_wall_time ? kWall : kCpu, position, factor.value_or(1)});
    if (!factor) recording.unit = weight.unit.empty() ? "count" : weight.unit;
    if (!factor || (measure != "cpu" && measure != "wall")) {
      recording.measure = measure.empty() ? "value" : measure;
    }
  }

  // What the labels of a sample say.
  struct Context {
    ThreadId thread = 0;
    ThreadState state = ThreadState::Running;
    std::string_view kind;
    LabelSetId labels = 0;  // In place of the thread, where there is a kind.
  };

  void read_label(std::string_view message, Context& context, ProfiledThread& thread) {
    const NumberFields<LabelField> fields(message);
    std::string key = file_.copy_text(fields[LabelField::Key]);
    const std::string text = file_.copy_text(fields[LabelField::Text]);
    const auto number = static_cast<int>(fields[LabelField::Number]);
    if (key == kKindLabel) {
      context.kind = file_.text(fields[LabelField::Text]);
    } else if (key == kStateLabel) {
      const auto* state = std::ranges::find(kStates, text);
      if (state != kStates.end()) context.state = static_cast<ThreadState>(state - kStates.begin());
    } else if (key == kTitleLabel) {
      thread.process_title = text;
    } else if (text.empty()) {
      if (key == kPidLabel) thread.pid = number;
      if (key == kTidLabel) thread.tid = number;
    } else if (key == kThreadLabel) {
      thread.name = text;
    } else if (key == kProcessLabel) {
      thread.process_name = text;
    } else {
      if (is_ours_ && key.starts_with(kUserLabelPrefix)) key.erase(0, kUserLabelPrefix.size());
      if (!profile_.recording.labels.contains(key)) thread.labels[key] = text;
    }
  }

  // Few samples differ in their labels, so each distinct set is read once.
  const Context& context_of_labels() {
    const auto [entry, is_new] = contexts_.try_emplace(label_bytes_);
    if (!is_new) return entry->second;
    ProfiledThread thread;
    for (const std::string_view label : labels_) read_label(label, entry->second, thread);
    if (entry->second.kind.empty()) {
      const auto [id, is_new_thread] =
          thread_ids_.try_emplace(thread, static_cast<ThreadId>(profile_.threads.size()));
      if (is_new_thread) profile_.threads.push_back(std::move(thread));
      entry->second.thread = id->second;
    } else {
      const auto [id, is_new_set] = label_set_ids_.try_emplace(
          thread.labels, static_cast<LabelSetId>(profile_.label_sets.size()));
      if (is_new_set) profile_.label_sets.push_back(std::move(thread.labels));
      entry->second.labels = id->second;
    }
    return entry->second;
  }

  void read_sample(std::string_view message) {
    frames_.clear();
    raw_values_.clear();
    labels_.clear();
    label_bytes_.clear();
    const auto on_number = [&](SampleField field, uint64_t number) {
      if (field == SampleField::LocationId) frames_.push_back(file_.locations.index_of(number));
      if (field == SampleField::Value) raw_values_.push_back(number);
    };
    for_each_field<SampleField>(message, on_number, [&](SampleField field, std::string_view bytes) {
      if (field == SampleField::Label) {
        labels_.push_back(bytes);
        label_bytes_.append(bytes).append(std::to_string(bytes.size()));
      } else if (field == SampleField::LocationId || field == SampleField::Value) {
        for_each_packed(bytes, [&](uint64_t number) { on_number(field, number); });
      }
    });
    if (raw_values_.size() != file_.sample_types.size()) {
      throw Error("a sample has {} values for {} sample types", raw_values_.size(),
                  file_.sample_types.size());
    }
    Values values{};
    for (const Column& column : columns_) {
      values[column.measure] = checked_product(raw_values_[column.position], column.factor);
    }
    if (frames_.empty()) {
      if (!unknown_) unknown_ = profile_.add_marker(kUnknownMarker);
      frames_.push_back(*unknown_);
    }
    add_sample(context_of_labels(), values);
  }

  void add_sample(const Context& context, const Values& values) {
    const auto count = [&](Measure measure) { return static_cast<uint64_t>(values[measure]); };
    const nanoseconds cpu(values[kCpu]);
    const nanoseconds wall(values[kWall]);
    const std::string_view kind = context.kind;
    if (kind.empty()) {
      StackId stack = kEmptyStack;
      for (size_t depth = frames_.size(); depth-- > 0;) {
        stack = profile_.stacks.push(stack, frames_[depth]);
        check_frame_count(stack);
      }
      profile_.samples.push_back(
          {context.thread, stack, context.state, count(kSamples), cpu, wall});
      profile_.recording.has_runnable_time |= context.state == ThreadState::Runnable;
    } else if (kind == kGap) {
      profile_.gaps.push_back(
          {profile_.function_at(frames_[0]).name.substr(0, 255), cpu, wall, context.labels});
    } else if (kind == kArc || kind == kTimedArc) {
      if (frames_.size() != 2) throw Error("an arc has {} frames instead of two", frames_.size());
      profile_.arcs.push_back({frames_[1], frames_[0], count(kCalls), {}, context.labels});
      if (kind == kTimedArc) profile_.arcs.back().timed_cycles = count(kArcCycles);
    } else if (kind == kCounted) {
      profile_.probed_functions.push_back({frames_[0], count(kEntries), {}, context.labels});
    } else if (kind == kTimed || kind == kTimedEstimate) {
      profile_.probed_functions.push_back(
          {frames_[0],
           count(kEntries),
           {{count(kExits), count(kCallsOut), count(kReturnsIn), count(kTotalCycles),
             count(kSelfCycles), kind == kTimedEstimate}},
           context.labels});
    }
  }

  Messages file_;
  bool is_ours_;
  Profile profile_;
  std::vector<uint64_t> shifts_;  // By module.
  int64_t period_ = 0;            // In nanoseconds.
  std::vector<Column> columns_;
  std::unordered_map<std::string, Context> contexts_;
  std::map<ProfiledThread, ThreadId> thread_ids_;
  std::map<Labels, LabelSetId> label_set_ids_ = {{Labels(), 0}};
  std::optional<LocationId> unknown_;

  // Of the sample being read.
  std::vector<LocationId> frames_;
  std::vector<uint64_t> raw_values_;
  std::vector<std::string_view> labels_;
  std::string label_bytes_;
};

}  // namespace
}  // namespace pprof

Profile read_pprof(std::string_view bytes, const std::string& sample_type) try {
  return pprof::Reader(bytes).read(sample_type);
} catch (const protozero::end_of_buffer_exception&) {
  throw Error("its pprof data is cut short");
} catch (const protozero::exception& damage) {
  throw Error("its pprof data is damaged ({})", damage.what());
}

}  // namespace sprof
