#include "formats/import/gperftools.hpp"

#include <cinttypes>
#include <climits>
#include <cstdio>
#include <map>
#include <unordered_map>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "profile/limits.hpp"
#include "profile/units.hpp"

namespace sprof {
namespace {

// The file is a series of records of words: a count, a depth, and that many addresses. The first
// has a count of zero and holds the period, the last is 0, 1, 0, and /proc/PID/maps follows.
constexpr size_t kGperftoolsHeaderWords = 5;

constexpr unsigned kLowestTickRate = 100;  // Of Linux's choices for CONFIG_HZ.

unsigned gperftools_word_size(std::string_view bytes) {
  for (const unsigned size : {8U, 4U}) {
    if (bytes.size() < kGperftoolsHeaderWords * size) continue;
    ByteReader header(bytes);
    if (header.read_word(size) == 0 && header.read_word(size) == 3 && header.read_word(size) == 0) {
      return size;
    }
  }
  return 0;
}

class GperftoolsReader {
 public:
  explicit GperftoolsReader(std::string_view bytes)
      : word_size_(gperftools_word_size(bytes)), bytes_(bytes) {}

  Profile read() {
    if (word_size_ == 0) throw Error("it is not a CPU profile from gperftools");
    ByteReader header(bytes_);
    header.take(size_t{3} * word_size_);
    const uint64_t microseconds = header.read_word(word_size_);
    if (microseconds == 0 || microseconds > 1'000'000) {
      throw Error("its sampling period of {} microseconds is not one of gperftools'", microseconds);
    }
    period_ = std::chrono::microseconds(microseconds);
    profile_.recording.frequency =
        static_cast<unsigned>((1'000'000 + microseconds / 2) / microseconds);
    profile_.threads.emplace_back();

    read_mappings(for_each_record([](uint64_t, std::string_view) {}));
    for_each_record([&](uint64_t count, std::string_view addresses) { add(count, addresses); });
    if (profile_.samples.empty()) {
      throw Error("it holds no samples; the program may have run for less than one period");
    }
    if (mappings_.empty()) {
      throw Error(
          "it lists no mappings, so its addresses cannot be named; convert it with 'go tool pprof "
          "-proto PROGRAM FILE > FILE.pb.gz'");
    }
    if (const auto program = profile_.main_executable()) {
      profile_.recording.command = profile_.module_name(*program);
    }
    profile_.recording.notes.emplace_back(
        "gperftools records no build ids, so the names are right only if no binary has changed");
    if (profile_.recording.frequency > kLowestTickRate) {
      profile_.recording.notes.push_back(fmt::format(
          "gperftools samples at most once a kernel tick; if that rate was below {} Hz, "
          "the seconds are too low and only the shares hold",
          profile_.recording.frequency));
    }
    return std::move(profile_);
  }

 private:
  struct Mapping {
    uint64_t end = 0;
    uint64_t shift = 0;  // From a file offset to an address.
    std::string path;
  };

  // Gives the text after the last.
  std::string_view for_each_record(const auto& take) const {
    ByteReader reader(bytes_.substr(kGperftoolsHeaderWords * word_size_));
    while (reader.remaining() >= size_t{2} * word_size_) {
      const uint64_t count = reader.read_word(word_size_);
      const uint64_t depth = reader.read_word(word_size_);
      if (depth > reader.remaining() / word_size_) break;
      const std::string_view addresses = reader.take(depth * word_size_);
      if (count == 0) return reader.take(reader.remaining());
      take(count, addresses);
    }
    throw Error("it is cut short; gperftools finishes a profile only at exit or in ProfilerStop");
  }

  void read_mappings(std::string_view text) {
    std::string build;  // What "$build" stands for in the paths after it.
    while (!text.empty()) {
      const std::string line(take_line(text).substr(0, size_t{2} * PATH_MAX));
      if (line.starts_with("build=")) build = line.substr(6, PATH_MAX);

      uint64_t start = 0, end = 0, offset = 0;
      char executable = 0;
      int path_start = 0;
      // NOLINTNEXTLINE(cert-err34-c): a number out of range gives a mapping that nothing is in.
      std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*c%*c%c%*c %" SCNx64 " %*s %*s %n",
                  &start, &end, &executable, &offset, &path_start);
      if (path_start == 0 || executable != 'x' || start >= end) continue;
      std::string path = line.substr(static_cast<size_t>(path_start));
      if (path.starts_with("$build")) path.replace(0, 6, build);
      if (path.empty()) continue;
      check_text_size(path_bytes_ += path.size());
      mappings_[start] = {end, start - offset, std::move(path)};
      check_table_size(mappings_.size(), "mappings");
    }
  }

  void add(uint64_t count, std::string_view bytes) {
    if (count > static_cast<uint64_t>((nanoseconds(kMaxSum) - total_) / period_)) {
      throw Error("its samples add up to more than 2^62 nanoseconds");
    }
    const nanoseconds time = static_cast<int64_t>(count) * period_;
    total_ += time;

    const auto address_at = [&](size_t depth) {
      return ByteReader(bytes.substr(depth * word_size_)).read_word(word_size_);
    };
    StackId stack = kEmptyStack;
    for (size_t depth = bytes.size() / word_size_; depth-- > 1;) {
      // Some unwinders give the interrupted address again. The others follow a call.
      if (depth > 1 || address_at(1) != address_at(0)) stack = push(stack, address_at(depth) - 1);
    }
    const Sample row{.stack = push(stack, bytes.empty() ? 0 : address_at(0))};
    const SampleId id = rows_.intern(row);
    if (id == profile_.samples.size()) profile_.samples.push_back(row);
    check_table_size(profile_.samples.size(), "stacks");
    profile_.samples[id].values += {count, time};
  }

  StackId push(StackId caller, uint64_t address) {
    const auto [entry, is_new] = locations_.try_emplace(address);
    check_table_size(locations_.size(), "locations");
    if (is_new) entry->second = add_location(address);
    check_frame_count(profile_.stacks.size());
    return profile_.stacks.push(caller, entry->second);
  }

  LocationId add_location(uint64_t address) {
    auto mapping = mappings_.upper_bound(address);
    if (mapping == mappings_.begin() || address >= (--mapping)->second.end) {
      if (!unknown_) unknown_ = profile_.add_marker(Marker::Unknown);
      return *unknown_;
    }
    const auto& [end, shift, path] = mapping->second;
    const auto [module, is_new] =
        modules_.try_emplace(mapping->first, static_cast<ModuleId>(profile_.modules.size()));
    const std::string_view name = file_name(path).substr(0, NAME_MAX);
    if (is_new) {
      profile_.modules.push_back(
          {.path = path,
           .word_size = word_size_,
           .code = {ElfAddress(mapping->first - shift), ElfAddress(end - shift)},
           .code_file_offset = mapping->first - shift,
           .is_program = path.starts_with('/') && name.find(".so") == name.npos,
           .has_file_offsets = true});
    }
    const auto function = static_cast<FunctionId>(profile_.functions.size());
    profile_.functions.push_back({.name = path.starts_with('[')
                                              ? std::string(name)
                                              : fmt::format("{}+{:#x}", name, address - shift),
                                  .module = module->second});
    profile_.locations.push_back({module->second, ElfAddress(address - shift), {{function}}});
    return static_cast<LocationId>(profile_.locations.size() - 1);
  }

  unsigned word_size_;
  std::string_view bytes_;
  nanoseconds period_{};
  nanoseconds total_{};
  size_t path_bytes_ = 0;
  Profile profile_;
  SampleIndex rows_;
  std::map<uint64_t, Mapping> mappings_;            // By start.
  std::unordered_map<uint64_t, ModuleId> modules_;  // By the start of their mapping.
  std::unordered_map<uint64_t, LocationId> locations_;
  std::optional<LocationId> unknown_;
};

}  // namespace

bool is_gperftools_profile(std::string_view bytes) {
  return gperftools_word_size(bytes) != 0;
}

Profile read_gperftools_profile(std::string_view bytes, const ReadOptions& options) {
  Profile profile = GperftoolsReader(bytes).read();
  if (!options.sample_type.empty() && !profile.recording.find_measure(options.sample_type)) {
    throw Error("{}", why_measure_is_missing(profile.recording, options.sample_type));
  }
  return profile;
}

}  // namespace sprof
