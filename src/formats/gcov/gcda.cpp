#include "formats/gcov/gcda.hpp"

#include <algorithm>
#include <functional>

namespace sprof {
namespace {

constexpr uint32_t kOldSummaryWords = 9;
constexpr size_t kMaxGcovCounters = 20'000'000;  // In one file.

// gcc abbreviates a run of zeroes as a negative length.
void read_counters(GcovReader& reader, uint32_t length, GcovData& data, size_t& total) {
  if (data.functions.empty()) throw Error("it has counters before any function");
  const bool is_all_zero = static_cast<int32_t>(length) < 0;
  const uint64_t count = reader.size_of(is_all_zero ? -length : length) / sizeof(uint64_t);
  total += count;
  if (total > kMaxGcovCounters) throw Error("it has more than {} counters", kMaxGcovCounters);
  GcovReader payload = reader.payload(is_all_zero ? 0 : length);
  std::vector<uint64_t>& counters = data.functions.back().counters;
  counters.assign(count, 0);
  if (is_all_zero) return;
  for (uint64_t& counter : counters) counter = payload.read<uint64_t>();
}

void read_summary(GcovReader payload, uint32_t tag, GcovData& data) {
  if (payload.remaining() == 0) return;
  if (tag == gcov_tag::kProgramSummary || payload.remaining() == kOldSummaryWords * 4) {
    payload.take(8);
    data.runs = payload.word();
  } else {
    data.runs = payload.word();
    data.sum_of_maxima = payload.word();
  }
}

}  // namespace

GcovData read_gcda(std::string_view bytes) {
  GcovReader reader = GcovReader::open(bytes, gcov_tag::kDataMagic);
  GcovData data{reader.version(), reader.word()};
  if (data.version.counts_bytes()) data.checksum = reader.word();
  size_t total = 0;
  while (const uint32_t tag = reader.word()) {
    const uint32_t length = reader.word();
    if (tag == gcov_tag::kArcCounters) {
      read_counters(reader, length, data, total);
      continue;
    }
    GcovReader payload = reader.payload(static_cast<int32_t>(length) < 0 ? 0 : length);
    if (tag == gcov_tag::kFunction) {
      data.functions.push_back(
          {length > 0 ? payload.function_id() : GcovFunctionId(), {}, length > 0});
    } else if (tag == gcov_tag::kObjectSummary || tag == gcov_tag::kProgramSummary) {
      read_summary(payload, tag, data);
    }
  }
  data.has_leftovers = reader.take(reader.remaining()).find_first_not_of('\0') != bytes.npos;
  return data;
}

std::string write_gcda(const GcovData& data, GcdaAudience audience) {
  const auto write_summary = [&](GcovWriter& out) { out.words({data.runs, data.sum_of_maxima}); };
  GcovWriter file(data.version);
  file.words({gcov_tag::kDataMagic, data.version.word(), data.stamp});
  if (data.version.counts_bytes()) {
    if (audience == GcdaAudience::Runtime) {
      file.write(data.checksum);
    } else {
      // llvm-cov 14 knows no checksum. It takes this one for a tag, and the next tag for a length
      // that skips the rest; gcov sees a checksum and an unknown record of one byte.
      file.words({1, 5, 1});
      file.write(uint8_t{0});
    }
    file.record(gcov_tag::kObjectSummary, write_summary);
  }
  for (const GcovData::Function& function : data.functions) {
    file.record(gcov_tag::kFunction, [&](GcovWriter& out) {
      if (function.is_present) out.function_id(function.id);
    });
    if (!function.is_present) continue;
    // gcc's runtime never shortens a file, so it must not find one longer than it would write.
    const std::vector<uint64_t>& counters = function.counters;
    if (audience == GcdaAudience::Runtime && data.version.counts_bytes() &&
        std::all_of(counters.begin(), counters.end(), std::logical_not())) {
      file.words(
          {gcov_tag::kArcCounters, static_cast<uint32_t>(-counters.size() * sizeof(uint64_t))});
      continue;
    }
    file.record(gcov_tag::kArcCounters, [&](GcovWriter& out) {
      for (const uint64_t counter : function.counters) out.write(counter);
    });
  }
  if (!data.version.is_at_least(9)) {
    file.record(gcov_tag::kProgramSummary, [&](GcovWriter& out) { out.words({0, 0, data.runs}); });
  } else if (!data.version.counts_bytes()) {
    file.record(gcov_tag::kObjectSummary, write_summary);
  }
  file.words({0});
  if (!data.version.counts_bytes()) file.words({0});
  return file.take();
}

GcovData add_gcov_data(GcovData sum, const GcovData& old) {
  if (old.stamp != sum.stamp || old.checksum != sum.checksum ||
      old.version.label() != sum.version.label() || old.functions.size() != sum.functions.size()) {
    throw Error("it is of another build");
  }
  for (size_t index = 0; index < sum.functions.size(); ++index) {
    GcovData::Function& function = sum.functions[index];
    const GcovData::Function& before = old.functions[index];
    if (!function.is_present) {
      function = before;
    } else if (before.is_present) {
      if (before.id != function.id || before.counters.size() != function.counters.size()) {
        throw Error("it is of another build");
      }
      std::transform(before.counters.begin(), before.counters.end(), function.counters.begin(),
                     function.counters.begin(), std::plus());
    }
  }
  sum.runs += old.runs;
  sum.sum_of_maxima += old.sum_of_maxima;
  return sum;
}

}  // namespace sprof
