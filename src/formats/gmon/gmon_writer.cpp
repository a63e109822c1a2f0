#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>

#include "base/bytes.hpp"
#include "formats/gmon/gmon.hpp"
#include "formats/gzip.hpp"
#include "profile/kernel_frames.hpp"

namespace sprof {
namespace {

constexpr std::string_view kRunIdPrefix = "sprf";
constexpr size_t kRunIdOffset = 8;
constexpr size_t kRunIdSize = 12;
constexpr uint64_t kBinBytes = 2;
// gprof adds up records of the same range and refuses any other overlap, so the records of every
// file lie on one grid. Its loading time is quadratic in their number, so they are not smaller.
constexpr uint64_t kRecordBytes = 512;

using Bins = std::map<uint64_t, uint64_t>;  // Ticks by first address.
using RecordTicks = std::array<uint64_t, kRecordBytes / kBinBytes>;

// Samples weigh unequal times, and gprof knows only ticks. Carrying the remainder from each bin to
// the next keeps every function, and the total, within one tick.
Bins bins_of(const Profile& profile, ModuleId module, unsigned rate) {
  const Recording& recording = profile.recording;
  const bool is_other_time = recording.measures_time() && !recording.shows_wall_time();
  const MeasureId time = is_other_time ? recording.shown : kCpuTime;
  std::map<uint64_t, nanoseconds> times;
  for (const Sample& sample : profile.samples) {
    const StackId stack = user_part_of(profile, sample.stack);
    if (stack == kEmptyStack) continue;
    const Location& leaf = profile.locations[profile.stacks.leaf(stack)];
    if (leaf.module != module) continue;
    times[leaf.address.value / kBinBytes * kBinBytes] += nanoseconds(sample.values[time].amount);
  }
  Bins bins;
  double owed = 0;
  for (const auto& [address, time] : times) {
    owed += std::chrono::duration<double>(time).count() * rate;
    const double ticks = std::floor(owed + 0.5);
    if (ticks > UINT32_MAX) throw Error("gmon cannot hold over 2^32 ticks at one address");
    owed -= ticks;
    if (ticks > 0) bins[address] = static_cast<uint64_t>(ticks);
  }
  return bins;
}

class GmonWriter {
 public:
  GmonWriter(unsigned word_size, unsigned rate, std::string run_id, GmonStamp stamp)
      : word_size_(word_size), rate_(rate), stamp_(stamp) {
    run_id.resize(kRunIdSize);
    out_.append("gmon");
    out_.write(uint32_t{1});
    out_.append(run_id);
  }

  void write_bins(const Bins& bins) {
    for (auto bin = bins.begin(); bin != bins.end();) {
      const uint64_t start = bin->first / kRecordBytes * kRecordBytes;
      RecordTicks ticks{};
      for (; bin != bins.end() && bin->first - start < kRecordBytes; ++bin) {
        ticks[(bin->first - start) / kBinBytes] = bin->second;
      }
      // A bin holds 16 bits, so the rest goes into further records.
      while (ticks != RecordTicks{}) write_histogram(start, ticks);
    }
  }

  // Takes what it writes out of `ticks`.
  void write_histogram(uint64_t start, RecordTicks& ticks) {
    out_.write(kHistogramTag);
    out_.write_word(start, word_size_);
    out_.write_word(start + kRecordBytes, word_size_);
    out_.write(static_cast<uint32_t>(ticks.size()));
    out_.write(uint32_t{rate_});
    out_.append(GmonStamp::kPrefix);
    out_.write(static_cast<uint8_t>(stamp_.is_incomplete));
    out_.write(stamp_.build);
    out_.write('s');
    for (uint64_t& left : ticks) {
      const auto part = static_cast<uint16_t>(std::min<uint64_t>(left, UINT16_MAX));
      out_.write(part);
      left -= part;
    }
  }

  // A record holds 32 bits, but gprof adds up records of the same arc.
  void write_arc(uint64_t caller, uint64_t callee, uint64_t calls) {
    if (calls >> 48 != 0) throw Error("gmon cannot hold over 2^48 calls from one place");
    do {
      const auto part = static_cast<uint32_t>(std::min<uint64_t>(calls, UINT32_MAX));
      out_.write(kArcTag);
      out_.write_word(caller, word_size_);
      out_.write_word(callee, word_size_);
      out_.write(part);
      calls -= part;
    } while (calls > 0);
  }

  std::string take() { return out_.take(); }

 private:
  unsigned word_size_;
  unsigned rate_;
  GmonStamp stamp_;
  ByteWriter out_;
};

}  // namespace

std::string new_run_id() {
  std::random_device entropy;
  std::string id(kRunIdPrefix);
  while (id.size() < kRunIdSize) id += static_cast<char>('a' + entropy() % 26);
  return id;
}

std::string run_id_of_gmon(std::string_view bytes) {
  if (!bytes.starts_with("gmon") || bytes.size() < kRunIdOffset + kRunIdSize) return "";
  const std::string_view id = bytes.substr(kRunIdOffset, kRunIdSize);
  return id.starts_with(kRunIdPrefix) ? std::string(id) : "";
}

uint32_t build_checksum(const std::string& build_id, ElfRange code) {
  const std::string text =
      build_id.empty() ? fmt::format("{:x}-{:x}", code.start.value, code.end.value) : build_id;
  return crc32_of(text);
}

std::string write_gmon(const Profile& profile, std::optional<ModuleId> module,
                       const std::string& run_id) {
  const Module described = module ? profile.modules[*module] : Module();
  // gprof adds up only files of one rate, and a tick is just a unit of time.
  const unsigned asked = std::max(profile.recording.frequency, profile.recording.asked_frequency);
  const unsigned rate = asked != 0 ? asked : 1000;
  GmonWriter writer(described.word_size, rate, run_id,
                    {profile.recording.is_incomplete(),
                     module ? build_checksum(described.build_id, described.code) : 0});

  // gprof refuses to print without a histogram and an arc, so empty ones stand in.
  const Bins bins = module ? bins_of(profile, *module, rate) : Bins();
  writer.write_bins(bins);
  if (bins.empty()) {
    RecordTicks none{};
    writer.write_histogram(described.code.start.value / kRecordBytes * kRecordBytes, none);
  }

  bool has_arcs = false;
  for (const Arc& arc : profile.arcs) {
    const Location& caller = profile.locations[arc.call_site];
    const Location& callee = profile.locations[arc.callee];
    if (callee.module != module) continue;
    writer.write_arc(caller.module == module ? caller.address.value : 0, callee.address.value,
                     arc.calls);
    has_arcs = true;
  }
  if (!has_arcs) writer.write_arc(0, 0, 0);
  return writer.take();
}

}  // namespace sprof
