#include "formats/pprof/pprof_comments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/error.hpp"
#include "formats/gzip.hpp"

namespace sprof::pprof {
namespace {

constexpr unsigned kFormatVersion = 1;
constexpr std::string_view kFormatKey = "sprof.format=";

// Comments refer to modules and functions by number. pprof keeps comments when it rewrites or
// merges files, but renumbers; this tells whether the numbers still hold.
uint64_t numbering_checksum(const Profile& profile) {
  uint32_t sum = 0;
  const auto add = [&](const std::string& text) {
    sum = crc32_of({text.c_str(), text.size() + 1}, sum);
  };
  for (const Module& module : profile.modules) add(module.path);
  for (const Function& function : profile.functions) add(function.name);
  for (const Gap& gap : profile.gaps) add(gap.name);
  return sum;
}

// Numbers separated by spaces.
class Numbers {
 public:
  Numbers(std::string_view key, std::string_view text) : key_(key), rest_(text) {}

  bool empty() const { return rest_.empty(); }

  template <typename Number = uint64_t>
  Number next() {
    Number number{};
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), number);
    if (error != std::errc() || (end != rest_.end() && *end != ' ')) refuse();
    rest_ = std::string_view(std::min(end + 1, rest_.end()), rest_.end());
    return number;
  }

  uint64_t next_between(uint64_t least, uint64_t most) {
    const uint64_t number = next();
    if (number < least || number > most) refuse();
    return number;
  }

  [[noreturn]] void refuse() const { throw Error("its comment {} is damaged", key_); }

 private:
  std::string_view key_;
  std::string_view rest_;
};

void write_tables(const Profile& profile, std::vector<std::string>& comments) {
  comments.push_back(fmt::format("#sprof.numbering={}", numbering_checksum(profile)));
  for (size_t index = 0; index < profile.modules.size(); ++index) {
    const Module& module = profile.modules[index];
    comments.push_back(fmt::format("#sprof.module={} {} {:d} {:d}", index + 1, module.word_size,
                                   module.is_program, module.has_file_offsets));
  }
  std::string starts = "#sprof.function_starts=";
  for (const Function& function : profile.functions) {
    if (!starts.ends_with('=')) starts += ' ';
    starts += std::to_string(function.start.value);
  }
  comments.push_back(std::move(starts));

  const Histogram& histogram = profile.histogram;
  comments.push_back(fmt::format("#sprof.histogram={} {} {}", histogram.counter_bits(),
                                 histogram.overflow(), histogram.saturated()));
  for (const Histogram::Region& region : histogram.regions()) {
    if (region.module >= profile.modules.size()) continue;
    std::string text = fmt::format("#sprof.region={} {} {} {}", region.module + 1,
                                   region.range.start.value, region.range.end.value, region.scale);
    uint64_t previous = 0;
    for (const auto& [bin, samples] : region.bins) {
      text += fmt::format(" {} {}", bin - std::exchange(previous, bin), samples);
    }
    comments.push_back(std::move(text));
  }
}

void read_table(std::string_view key, Numbers numbers, Profile& profile) {
  const auto next_module = [&] {
    return static_cast<ModuleId>(numbers.next_between(1, profile.modules.size()) - 1);
  };
  if (key == "module") {
    Module& module = profile.modules[next_module()];
    module.word_size = numbers.next() == 4 ? 4 : 8;
    module.is_program = numbers.next() != 0;
    module.has_file_offsets = numbers.next() != 0;
  } else if (key == "function_starts") {
    for (Function& function : profile.functions) {
      if (!numbers.empty()) function.start = ElfAddress(numbers.next());
    }
  } else if (key == "histogram") {
    profile.histogram = Histogram(numbers.next() == 16 ? 16 : 32);
    profile.histogram.add_to_overflow(numbers.next());
    profile.histogram.add_saturated(numbers.next());
  } else if (key == "region") {
    const ModuleId module = next_module();
    const ElfRange range{ElfAddress(numbers.next()), ElfAddress(numbers.next())};
    if (range.end < range.start) numbers.refuse();
    const size_t region = profile.histogram.add_region(module, range, numbers.next<uint32_t>());
    for (uint64_t bin = 0; !numbers.empty();) {
      bin += numbers.next();
      profile.histogram.add_to_bin(region, bin, numbers.next());
    }
  }
}

void read_description(std::string_view key, std::string_view value, Recording& recording) {
  if (key == "command") recording.command = value;
  if (key == "clock") recording.clock = clock_named(value);
  if (key == "unwinder") recording.unwinder = stack_method_named(value);
  if (key == "note") recording.notes.emplace_back(value);
  if (key == "checkpoint") recording.is_checkpoint = true;
  if (key == "runnable") recording.has_runnable_time = true;
  if (key == "kernel") recording.has_kernel_time = true;
  if (const auto level = key == "level" ? recording.find_measure(value) : std::nullopt) {
    recording.measures[*level].is_level = true;
  }
  if (const auto counted = key == "counted" ? recording.find_measure(value) : std::nullopt) {
    recording.measures[*counted].is_counted = true;
  }
  if (key == "filtered") recording.is_filtered = true;
  if (key == "frequency") recording.frequency = Numbers(key, value).next<unsigned>();
  if (key == "cycles_per_second") {
    recording.cycles_per_second = Numbers(key, value).next<double>();
    if (!std::isfinite(recording.cycles_per_second) || recording.cycles_per_second < 1) {
      Numbers(key, value).refuse();
    }
  }
}

// These no longer hold once pprof has merged the file with others.
void read_identity_and_totals(std::string_view key, std::string_view value, Recording& recording) {
  if (key == "run_id") recording.run_id = value;
  if (key == "kernel_cpu") recording.kernel_cpu = nanoseconds(Numbers(key, value).next<int64_t>());
  if (key == "stopped") recording.stopped = nanoseconds(Numbers(key, value).next<int64_t>());
  if (key == "lost_samples") recording.lost_samples = Numbers(key, value).next();
  if (const size_t equals = value.find('='); key == "label" && equals != std::string_view::npos) {
    recording.labels.emplace(value.substr(0, equals), value.substr(equals + 1));
  }
}

}  // namespace

std::vector<std::string> write_comments(const Profile& profile, const std::string& run_id) {
  const Recording& recording = profile.recording;
  std::vector<std::string> comments = {fmt::format("{}{}", kFormatKey, kFormatVersion)};
  const auto add_if = [&](bool is_known, const char* key, const auto& value) {
    if (is_known) comments.push_back(fmt::format("sprof.{}={}", key, value));
  };
  add_if(!run_id.empty(), "run_id", run_id);
  add_if(!recording.command.empty(), "command", recording.command);
  add_if(recording.was_sampled(), "clock", name_of(recording.clock));
  add_if(recording.unwinder != StackMethod::Unknown, "unwinder", name_of(recording.unwinder));
  add_if(recording.frequency != 0, "frequency", recording.frequency);
  add_if(recording.is_checkpoint, "checkpoint", 1);
  add_if(recording.has_runnable_time, "runnable", 1);
  add_if(recording.has_kernel_time, "kernel", 1);
  for (const Measure& measure : recording.measures) {
    add_if(measure.is_level && measure.is_recorded, "level", measure.name);
    add_if(measure.is_counted && measure.is_recorded, "counted", measure.name);
  }
  add_if(recording.is_filtered, "filtered", 1);
  add_if(recording.kernel_cpu.has_value(), "kernel_cpu",
         recording.kernel_cpu.value_or(nanoseconds()).count());
  add_if(recording.stopped.has_value(), "stopped",
         recording.stopped.value_or(nanoseconds()).count());
  add_if(recording.lost_samples != 0, "lost_samples", recording.lost_samples);
  add_if(recording.cycles_per_second >= 1, "cycles_per_second", recording.cycles_per_second);
  for (const auto& [key, value] : recording.labels) {
    comments.push_back(fmt::format("sprof.label={}={}", key, value));
  }
  for (const std::string& note : recording.notes) add_if(true, "note", note);
  write_tables(profile, comments);
  return comments;
}

bool has_our_format(const std::vector<std::string_view>& comments) {
  if (comments.empty() || !comments[0].starts_with(kFormatKey)) return false;
  const uint64_t version = Numbers("sprof.format", comments[0].substr(kFormatKey.size())).next();
  if (version > kFormatVersion) {
    throw Error("it has sprof.format={}, and this sprof reads up to {}; use a newer sprof", version,
                kFormatVersion);
  }
  return true;
}

void read_comments(const std::vector<std::string_view>& comments, Profile& profile) {
  const std::string numbering = fmt::format("#sprof.numbering={}", numbering_checksum(profile));
  const bool is_untouched =
      std::find(comments.begin(), comments.end(), numbering) != comments.end() &&
      std::count_if(comments.begin(), comments.end(), [](std::string_view comment) {
        return comment.starts_with("sprof.run_id=");
      }) <= 1;
  for (std::string_view comment : comments) {
    if (comment.starts_with('#')) comment.remove_prefix(1);
    const size_t equals = comment.find('=');
    if (!comment.starts_with("sprof.") || equals == std::string_view::npos) continue;
    const std::string_view key = comment.substr(0, equals).substr(sizeof "sprof." - 1);
    const std::string_view value = comment.substr(equals + 1);
    read_description(key, value, profile.recording);
    if (!is_untouched) continue;
    read_identity_and_totals(key, value, profile.recording);
    read_table(key, Numbers(key, value), profile);
  }
}

}  // namespace sprof::pprof
