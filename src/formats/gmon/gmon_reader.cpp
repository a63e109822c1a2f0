#include "base/bytes.hpp"
#include "formats/gmon/gmon.hpp"
#include "profile/limits.hpp"

namespace sprof {
namespace {

constexpr uint32_t kLdProfileVersion = 0x1ffff;
constexpr uint32_t kBsd44Version = 0x51879;
constexpr size_t kSpareBytes = 12;
constexpr size_t kUnitBytes = 16;

class GmonReader {
 public:
  GmonReader(std::string_view bytes, unsigned word_size) : in_(bytes), word_size_(word_size) {}

  GmonFile read_tagged() {
    in_.take(4);
    const auto version = in_.read<uint32_t>();
    in_.take(kSpareBytes);
    if (version == kLdProfileVersion) return read_ld_profile();
    if (version > 1) throw Error("it has gmon version {:#x}, which is unknown", version);
    while (in_.remaining() > 0) {
      const auto tag = in_.read<uint8_t>();
      if (tag == kHistogramTag) {
        read_histogram();
      } else if (tag == kArcTag) {
        add_arc(read_arc(sizeof(uint32_t)));
      } else if (tag == kBlockCountsTag) {
        in_.take(size_t{in_.read<uint32_t>()} * 2 * word_size_);
      } else {
        throw Error("it has the unknown record tag {} at byte {}", tag, in_.position() - 1);
      }
    }
    return std::move(file_);
  }

  // Leaves the reader at the bins, and gives their number of bytes.
  size_t read_untagged_header(ElfRange& range) {
    range = read_range();
    const auto bytes_up_to_arcs = in_.read<uint32_t>();
    ByteReader ahead = in_;
    if (ahead.remaining() >= 4 && ahead.read<uint32_t>() == kBsd44Version) {
      in_ = ahead;
      set_rate(in_.read<uint32_t>());
      in_.take(kSpareBytes);
    }
    if (range.size() == 0 && bytes_up_to_arcs == 0) return 0;
    // A C struct of two pointers and an int is padded to 24 bytes where pointers have 8.
    if (range.size() == 0 && bytes_up_to_arcs == 24 && in_.position() == 20) in_.take(4);
    const size_t bin_bytes = bytes_up_to_arcs - in_.position();
    if (bytes_up_to_arcs < in_.position() || bin_bytes % 2 != 0 || bin_bytes > range.size() * 4) {
      throw Error("its header gives an impossible size, {}", bytes_up_to_arcs);
    }
    if (range.size() != 0 && bin_bytes == 0) throw Error("its histogram has no bins");
    return bin_bytes;
  }

  GmonFile read_untagged(ElfRange code) {
    ElfRange range;
    const size_t bin_bytes = read_untagged_header(range);
    read_bins(range, bin_bytes / 2);

    std::optional<std::vector<GmonFile::Arc>> best;
    ptrdiff_t best_fit = 0;
    const ByteReader first_arc = in_;
    for (const unsigned count_size : {word_size_, 4U, 8U}) {
      in_ = first_arc;
      if (in_.remaining() % (2 * word_size_ + count_size) != 0) continue;
      file_.arcs.clear();
      while (in_.remaining() > 0) add_arc(read_arc(count_size));
      ptrdiff_t fit = 0;
      for (const GmonFile::Arc& arc : file_.arcs) fit += code.contains(arc.callee) ? 1 : -1;
      if (best && fit <= best_fit) continue;
      best = std::move(file_.arcs);
      best_fit = fit;
    }
    if (!best) throw Error("it is cut short in the middle of an arc");
    file_.arcs = std::move(*best);
    return std::move(file_);
  }

 private:
  GmonFile read_ld_profile() {
    file_.is_from_ld_profile = true;
    if (in_.read<uint32_t>() != kHistogramTag) throw Error("it does not start with a histogram");
    const ElfAddress low = read_histogram().start;
    if (in_.read<uint32_t>() != kArcTag) throw Error("no arcs follow its histogram");
    for (auto count = in_.read<uint32_t>(); count > 0; --count) {
      GmonFile::Arc arc = read_arc(sizeof(uint32_t));
      // The caller is a return address here.
      if (arc.caller != ElfAddress()) arc.caller = low + arc.caller.value - 1;
      arc.callee = low + arc.callee.value;
      add_arc(arc);
    }
    return std::move(file_);
  }

  ElfRange read_range() {
    const ElfRange range{ElfAddress(in_.read_word(word_size_)),
                         ElfAddress(in_.read_word(word_size_))};
    if (range.end < range.start) throw Error("its histogram ends before it starts");
    return range;
  }

  ElfRange read_histogram() {
    const ElfRange range = read_range();
    const auto count = in_.read<uint32_t>();
    const unsigned earlier_rate = file_.rate;
    set_rate(in_.read<uint32_t>());
    if (!file_.histograms.empty() && file_.rate != earlier_rate) {
      throw Error("its histograms disagree on the sampling rate");
    }
    read_stamp(ByteReader(in_.take(kUnitBytes)));
    read_bins(range, count);
    return range;
  }

  void read_stamp(ByteReader unit) {
    if (unit.take(GmonStamp::kPrefix.size()) != GmonStamp::kPrefix) return;
    file_.stamp = {(unit.read<uint8_t>() & 1) != 0, unit.read<uint32_t>()};
  }

  void set_rate(uint32_t rate) {
    if (rate == 0 || rate > 1'000'000'000) throw Error("its sampling rate is {} Hz", rate);
    file_.rate = rate;
  }

  void read_bins(ElfRange range, size_t count) {
    const std::string_view bytes = in_.take(count * sizeof(uint16_t));
    if (count == 0) return;
    if (range.size() < 2) throw Error("a histogram in it covers no addresses");
    GmonFile::Bins bins{range, std::vector<uint16_t>(count)};
    std::memcpy(bins.ticks.data(), bytes.data(), bytes.size());
    file_.histograms.push_back(std::move(bins));
    check_table_size(file_.histograms.size(), "histograms");
  }

  GmonFile::Arc read_arc(unsigned count_size) {
    return {ElfAddress(in_.read_word(word_size_)), ElfAddress(in_.read_word(word_size_)),
            in_.read_word(count_size)};
  }

  void add_arc(const GmonFile::Arc& arc) {
    if (arc.callee == ElfAddress() && arc.calls == 0) return;  // Filler.
    file_.arcs.push_back(arc);
    check_table_size(file_.arcs.size(), "arcs");
  }

  ByteReader in_;
  unsigned word_size_;
  GmonFile file_;
};

}  // namespace

bool is_tagged_gmon(std::string_view bytes) {
  // Folded text may start with a function of that name; a version number has a zero byte.
  return bytes.starts_with("gmon") && (bytes.size() < 8 || bytes[7] == '\0');
}

bool may_be_untagged_gmon(std::string_view bytes) {
  for (const unsigned word_size : {8U, 4U}) {
    try {
      ElfRange range;
      if (GmonReader(bytes, word_size).read_untagged_header(range) <= bytes.size()) return true;
    } catch (const Error&) {
      continue;
    }
  }
  return false;
}

GmonFile read_gmon(std::string_view bytes, unsigned word_size, ElfRange code) {
  GmonReader reader(bytes, word_size);
  return is_tagged_gmon(bytes) ? reader.read_tagged() : reader.read_untagged(code);
}

void check_gmon_is_whole(std::string_view bytes) {
  try {
    read_gmon(bytes, 4, {});
  } catch (const Error&) {
    read_gmon(bytes, 8, {});
  }
}

}  // namespace sprof
