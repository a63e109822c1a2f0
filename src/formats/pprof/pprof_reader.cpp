#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.hpp"
#include "formats/pprof/pprof.hpp"
#include "formats/pprof/pprof_columns.hpp"
#include "formats/pprof/pprof_comments.hpp"
#include "formats/pprof/pprof_messages.hpp"
#include "formats/pprof/pprof_timeline.hpp"
#include "profile/limits.hpp"
#include "profile/totals.hpp"

namespace sprof {
namespace pprof {
namespace {

class Reader {
 public:
  Reader(std::string_view bytes, const std::string& sample_type)
      : file_(bytes),
        is_ours_(has_our_format(file_.comments)),
        columns_(file_, is_ours_, sample_type, profile_.recording) {}

  Profile read() {
    read_mappings();
    read_functions();
    if (is_ours_) read_comments(file_.comments, profile_);
    read_locations();
    read_recording();
    for (const std::string_view message : file_.samples) read_sample(message);
    check_sums_fit(profile_);
    const TimelineThreads threads{[&](std::string_view message) { return read_thread(message); },
                                  [&](const ProfiledThread& thread) { return id_of(thread); }};
    if (is_ours_) read_timeline(file_, columns_, threads, profile_);
    return std::move(profile_);
  }

 private:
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
      if (is_ours_) module.kind = kind_of_module_path(module.path);
      profile_.modules.push_back(std::move(module));
    }
  }

  void read_functions() {
    profile_.functions.reserve(file_.functions.rows().size());
    for (const Table::Row& row : file_.functions.rows()) {
      NumberFields<FunctionField> fields;
      uint64_t source_name = 0;
      const auto on_number = [&](FunctionField field, uint64_t value) {
        if (field == FunctionField::SourceName && is_ours_) source_name = value;
        fields.set(field, value);
      };
      for_each_field<FunctionField>(row.message, on_number, [](auto, auto) {});
      Function function{file_.copy_text(fields[FunctionField::Name]),
                        file_.copy_text(fields[FunctionField::SystemName]),
                        file_.copy_text(fields[FunctionField::FileName]),
                        static_cast<uint32_t>(fields[FunctionField::StartLine])};
      function.source_name = file_.copy_text(source_name);
      if (function.name.empty()) function.name = function.system_name;
      if (function.name.empty()) function.name = name_of(Marker::Unknown);
      profile_.functions.push_back(std::move(function));
    }
  }

  void place(Function& function, ModuleId module) const {
    function.module = module;
    function.marker = module == kNoModule ? marker_named(function.name) : Marker::None;
    function.kind = function.marker == Marker::None ? FrameKind::Native : FrameKind::Marker;
    if (module != kNoModule) function.kind = profile_.modules[module].kind;
  }

  void read_line(std::string_view message, Location& location) {
    const NumberFields<LineField> fields(message);
    if (fields[LineField::FunctionId] == 0) return;
    const FunctionId function = file_.functions.index_of(fields[LineField::FunctionId]);
    place(profile_.functions[function], location.module);
    location.lines.push_back({function, static_cast<uint32_t>(fields[LineField::Line])});
    check_inline_depth(location.lines.size());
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
    if (const int64_t period = columns_.period(); period > 0) {
      recording.frequency = static_cast<unsigned>((1'000'000'000 + period / 2) / period);
    }
    if (const auto program = profile_.main_executable()) {
      recording.command = profile_.module_name(*program);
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

  ThreadId id_of(const ProfiledThread& thread) {
    const auto [id, is_new] =
        thread_ids_.try_emplace(thread, static_cast<ThreadId>(profile_.threads.size()));
    if (is_new) profile_.threads.push_back(thread);
    return id->second;
  }

  ProfiledThread read_thread(std::string_view message) {
    take_apart(message);
    Context context;
    ProfiledThread thread;
    for (const std::string_view label : labels_) read_label(label, context, thread);
    if (!context.kind.empty()) throw Error("its timeline has a thread that is none");
    return thread;
  }

  // Few samples differ in their labels, so each distinct set is read once.
  const Context& context_of_labels() {
    const auto [entry, is_new] = contexts_.try_emplace(label_bytes_);
    if (!is_new) return entry->second;
    ProfiledThread thread;
    for (const std::string_view label : labels_) read_label(label, entry->second, thread);
    if (entry->second.kind.empty()) {
      entry->second.thread = id_of(thread);
    } else {
      const auto [id, is_new_set] = label_set_ids_.try_emplace(
          thread.labels, static_cast<LabelSetId>(profile_.label_sets.size()));
      if (is_new_set) profile_.label_sets.push_back(std::move(thread.labels));
      entry->second.labels = id->second;
    }
    return entry->second;
  }

  void take_apart(std::string_view message) {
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
  }

  void read_sample(std::string_view message) {
    take_apart(message);
    if (raw_values_.size() != file_.sample_types.size()) {
      throw Error("a sample has {} values for {} sample types", raw_values_.size(),
                  file_.sample_types.size());
    }
    if (frames_.empty()) {
      if (!unknown_) unknown_ = profile_.add_marker(Marker::Unknown);
      frames_.push_back(*unknown_);
    }
    add_sample(context_of_labels());
  }

  void add_sample(const Context& context) {
    const auto count = [&](Column column) {
      return static_cast<uint64_t>(columns_.figures_of(raw_values_)[column]);
    };
    const std::string_view kind = context.kind;
    if (kind.empty()) {
      StackId stack = kEmptyStack;
      for (size_t depth = frames_.size(); depth-- > 0;) {
        stack = profile_.stacks.push(stack, frames_[depth]);
        check_frame_count(stack);
      }
      profile_.samples.push_back(
          {context.thread, stack, context.state, kNoThread, columns_.values_of(raw_values_)});
      profile_.recording.has_runnable_time |= context.state == ThreadState::Runnable;
      profile_.recording.has_kernel_time |= context.state == ThreadState::InKernel;
    } else if (kind == kGap) {
      profile_.gaps.push_back({profile_.function_at(frames_[0]).name.substr(0, 255),
                               columns_.values_of(raw_values_), context.labels});
    } else if (kind == kArc || kind == kTimedArc) {
      if (frames_.size() != 2) throw Error("an arc has {} frames instead of two", frames_.size());
      profile_.arcs.push_back({frames_[1], frames_[0], count(kCalls), {}, context.labels});
      if (kind == kTimedArc) profile_.arcs.back().timed_cycles = count(kArcCycles);
    } else if (kind == kTransfer) {
      if (frames_.size() != 2)
        throw Error("a transfer has {} frames instead of two", frames_.size());
      profile_.transfers.push_back({frames_[1], frames_[0], count(kTransfers), context.labels});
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
  ColumnMap columns_;
  std::vector<uint64_t> shifts_;  // By module.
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
  Profile profile = pprof::Reader(bytes, sample_type).read();
  if (sample_type == profile.recording.measures[kCpuTime].name &&
      profile.recording.measures_time()) {
    profile.keep_only_cpu_time();
  }
  return profile;
} catch (const protozero::end_of_buffer_exception&) {
  throw Error("its pprof data is cut short");
} catch (const protozero::exception& damage) {
  throw Error("its pprof data is damaged ({})", damage.what());
}

}  // namespace sprof
