#include "load/gmon_naming.hpp"

#include <algorithm>
#include <cmath>

#include "arch/x86/instruction.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/gmon/gmon.hpp"
#include "profile/totals.hpp"
#include "record/naming.hpp"
#include "unwind/code_patterns.hpp"

namespace sprof {
namespace {

constexpr uint64_t kPrologueBytes = 16;
constexpr size_t kMostBinsDecoded = 200;

// gcc -pg samples the whole image at 100 Hz into one histogram, in bins of just under 4 bytes.
bool has_glibc_shape(const GmonFile& file, ElfRange code) {
  if (file.histograms.size() != 1 || file.rate != 100 || file.is_from_ld_profile) return false;
  const auto& [range, ticks] = file.histograms[0];
  return range.start.value % kPageSize == 0 && range.start <= code.start &&
         range.size() <= 4 * ticks.size() && range.size() + 64 > 4 * ticks.size();
}

// mcount records its own return address; other profilers, the function's entry or near it.
bool may_be_callee(Binary& binary, ElfAddress address, bool is_from_mcount) {
  const FunctionSymbol* function = binary.function_at(address);
  if (function == nullptr && !is_from_mcount) return true;  // Stripped: nothing to go by.
  if (!is_from_mcount && address - function->range.start <= kPrologueBytes) return true;
  const bool is_debug_file = binary.bytes_at(address - 1).empty();
  return is_debug_file || follows_call(binary, address);
}

void check_histogram_fits(const GmonFile& file, Binary& binary, ElfRange code) {
  if (file.is_from_ld_profile && !file.histograms.empty()) {
    const ElfRange range = file.histograms[0].range;
    const ElfRange pages{ElfAddress(page_start(code.start.value)),
                         ElfAddress(whole_pages(code.end.value))};
    if (range != pages) {
      throw Error("it covers {:#x}-{:#x}, but the library's code lies at {:#x}-{:#x}",
                  range.start.value, range.end.value, pages.start.value, pages.end.value);
    }
  } else if (has_glibc_shape(file, code)) {
    const ElfAddress end = file.histograms[0].range.end;
    const auto ends_at = [&](ElfAddress etext) { return end >= etext && end - etext < 4; };
    const std::optional<ElfAddress> etext = binary.find_symbol("etext");
    // Data may follow the code in its segment, and a stripped program does not say where.
    const bool may_end_there =
        !binary.has_symbol_table() && code.contains(end) &&
        (binary.imports_symbol("__monstartup") || binary.needed_libraries().empty());
    if (!ends_at(etext.value_or(code.end)) && !may_end_there) {
      throw Error("it was written by a program whose code ends at {:#x}, not {:#x}", end.value,
                  etext.value_or(code.end).value);
    }
  }
}

void check_arcs_fit(const GmonFile& file, Binary& binary, ElfRange code) {
  const bool is_from_mcount = has_glibc_shape(file, code);
  for (const GmonFile::Arc& arc : file.arcs) {
    // A library that was built with -pg leaves its run-time addresses here.
    if (is_from_mcount && !code.contains(arc.callee)) continue;
    if (!code.contains(arc.callee) || !may_be_callee(binary, arc.callee, is_from_mcount)) {
      throw Error("it has calls to {:#x}, where no function begins", arc.callee.value);
    }
  }
}

// Whether an instruction starts in the two bytes at `bin`; nothing where the code does not say.
std::optional<bool> holds_instruction(Binary& binary, ElfAddress bin) {
  const FunctionSymbol* function = binary.function_at(bin + 1);
  if (function == nullptr) function = binary.function_at(bin);
  if (function == nullptr) return std::nullopt;
  ElfAddress at = function->range.start;
  while (at < bin) {
    const auto instruction =
        decode_instruction(abi_of_word_size(binary.word_size()), at, binary.bytes_at(at));
    if (!instruction) return std::nullopt;
    at = instruction->end();
  }
  return at <= bin + 1;
}

// For sprof's files from before the stamp. Samples fall on instructions, and in another build about
// half of the bins lie within one. Some may miss anyway, where there is data among the code.
void check_samples_fit(const GmonFile& file, Binary& binary) {
  if (file.rate == 100) return;  // It may be a sum of -pg files, whose bins were wider.
  size_t tried = 0;
  size_t judged = 0;
  size_t missed = 0;
  for (const auto& [range, ticks] : file.histograms) {
    for (size_t bin = 0; bin < ticks.size() && tried < kMostBinsDecoded; ++bin) {
      if (ticks[bin] == 0 || range.size() != 2 * ticks.size()) continue;
      ++tried;
      const std::optional<bool> holds = holds_instruction(binary, range.start + 2 * bin);
      judged += holds ? 1 : 0;
      missed += holds && !*holds ? 1 : 0;
    }
  }
  if (missed * 5 > judged) {
    throw Error("{} of {} sampled addresses are not the start of an instruction", missed, judged);
  }
}

void check_build_fits(const GmonStamp& stamp, const Binary& binary, ElfRange code) {
  if (stamp.build == 0 || stamp.build == build_checksum(binary.build_id(), code)) return;
  throw Error("it was recorded from another build{}",
              binary.build_id().empty() ? "" : ", as the build id shows");
}

// Why a program that was built with -pg may leave one kind of data out, or both.
std::optional<std::string> why_pg_file_is_empty(const Profile& profile) {
  const char* no_time =
      "the run was too short (a tick is 10 ms, and only the program's own code is sampled)";
  const char* no_calls =
      "its objects were compiled without -pg (linking with it is not enough), or every call was "
      "inlined";
  if (!profile.samples.empty() && profile.has_calls()) return std::nullopt;
  if (profile.has_calls()) return fmt::format("there is no time: probably {}", no_time);
  if (!profile.samples.empty()) return fmt::format("there are no calls: probably {}", no_calls);
  return fmt::format(
      "the file holds neither time nor calls: probably {}, and {}; 'sprof run PROGRAM' needs no "
      "-pg and sees libraries too",
      no_time, no_calls);
}

class GmonNamer {
 public:
  GmonNamer(Binary& binary, ElfRange code) : binary_(binary), code_(code) {
    profile_.modules.push_back({.path = binary.path(),
                                .build_id = binary.build_id(),
                                .word_size = binary.word_size(),
                                .code = code,
                                .is_program = binary.is_program()});
    profile_.threads.push_back({.process_name = std::string(file_name(binary.path()))});
    profile_.recording.command = binary.path();
    profile_.recording.unwinder = StackMethod::LeafOnly;
    root_ = profile_.stacks.push(kEmptyStack, profile_.add_marker(Marker::Truncated));
  }

  // This is gprof's arithmetic, in its 2-byte units and with its rounding, so that both tools
  // give the same times: a bin is shared between the functions that it touches.
  void add_bins(const GmonFile::Bins& bins, unsigned rate) {
    const uint64_t low = bins.range.start.value / 2;
    const uint64_t units = bins.range.size() / 2;
    const double width = static_cast<double>(units) / static_cast<double>(bins.ticks.size());
    for (size_t bin = 0; bin < bins.ticks.size(); ++bin) {
      if (bins.ticks[bin] == 0) continue;
      const uint64_t start = low + static_cast<uint64_t>(width * static_cast<double>(bin));
      const uint64_t end = low + static_cast<uint64_t>(width * static_cast<double>(bin + 1));
      const double ticks_per_unit = bins.ticks[bin] / std::max(width, 1.0);
      share_bin(start, std::max(end, start + 1), ticks_per_unit, rate);
    }
    profile_.recording.frequency = rate;
  }

  void add_arcs(const std::vector<GmonFile::Arc>& arcs) {
    std::map<LocationId, uint64_t> calls;
    for (const GmonFile::Arc& arc : arcs) {
      if (arc.calls == 0) continue;
      if (!code_.contains(arc.callee)) {
        calls_to_libraries_ += arc.calls;
        continue;
      }
      const LocationId caller = code_.contains(arc.caller) ? location_at(arc.caller) : outside();
      profile_.arcs.push_back({caller, location_at(arc.callee), arc.calls});
      calls[profile_.arcs.back().callee] += arc.calls;
    }
    for (const auto& [entry, count] : calls) profile_.probed_functions.push_back({entry, count});
  }

  Profile take() {
    std::vector<std::string>& notes = profile_.recording.notes;
    if (calls_to_libraries_ > 0) {
      notes.push_back(fmt::format("{} calls into libraries are left out: gmon cannot say which",
                                  calls_to_libraries_));
    }
    if (!profile_.samples.empty()) {
      notes.push_back(fmt::format("a gmon file holds only the time spent in {} itself",
                                  profile_.module_name(0)));
    }
    check_sums_fit(profile_);
    return std::move(profile_);
  }

 private:
  void share_bin(uint64_t start, uint64_t end, double ticks_per_unit, unsigned rate) {
    if (end <= code_.start.value / 2 || start > code_.end.value / 2) {
      throw Error("it has samples at {:#x}, outside the code", start * 2);
    }
    const std::vector<FunctionSymbol>& functions = binary_.functions();
    for (uint64_t at = start; at < end;) {
      const auto next = std::partition_point(functions.begin(), functions.end(), [&](auto& each) {
        return each.range.start.value / 2 <= at;
      });
      const uint64_t until =
          next == functions.end() ? end : std::min(end, next->range.start.value / 2);
      ElfAddress address(at * 2);
      if (next != functions.begin()) {
        // Padding belongs to the function before it.
        const ElfRange owner = std::prev(next)->range;
        address = std::max(owner.start, std::min(address, owner.end - 1));
      }
      add_ticks(address, ticks_per_unit * static_cast<double>(until - at), rate);
      at = until;
    }
  }

  void add_ticks(ElfAddress address, double ticks, unsigned rate) {
    const auto counted_before = static_cast<uint64_t>(std::llround(ticks_));
    ticks_ += ticks;
    profile_.samples.push_back(
        {.stack = profile_.stacks.push(root_, location_at(address)),
         .values = {static_cast<uint64_t>(std::llround(ticks_)) - counted_before,
                    nanoseconds(std::llround(ticks * 1e9 / rate))}});
  }

  LocationId location_at(ElfAddress address) {
    const auto [entry, is_new] = locations_.try_emplace(address, profile_.locations.size());
    if (is_new) {
      profile_.locations.push_back(
          {0, address,
           functions_.lines_of(binary_.describe(address, NameDetail::LinesAndInlines))});
    }
    return entry->second;
  }

  LocationId outside() {
    if (!outside_) outside_ = profile_.add_marker(Marker::OtherModules);
    return *outside_;
  }

  Binary& binary_;
  ElfRange code_;
  Profile profile_;
  FunctionIndex functions_{profile_, 0};
  StackId root_ = kEmptyStack;
  std::map<ElfAddress, LocationId> locations_;
  std::optional<LocationId> outside_;
  double ticks_ = 0;
  uint64_t calls_to_libraries_ = 0;
};

}  // namespace

Profile profile_from_gmon(std::string_view bytes, Binary& binary) {
  const ElfRange code = binary.code_span();
  if (code.size() == 0) throw Error("the ELF file holds no code");
  GmonFile file;
  try {
    file = read_gmon(bytes, binary.word_size(), code);
  } catch (const Error& error) {
    throw Error("read as {}-bit, {}", binary.word_size() * 8, error.what());
  }
  const bool is_ours = file.stamp || !run_id_of_gmon(bytes).empty();
  if (file.stamp) check_build_fits(*file.stamp, binary, code);
  if (is_ours && !file.stamp) check_samples_fit(file, binary);
  check_histogram_fits(file, binary, code);
  check_arcs_fit(file, binary, code);
  GmonNamer namer(binary, code);
  for (const GmonFile::Bins& bins : file.histograms) namer.add_bins(bins, file.rate);
  namer.add_arcs(file.arcs);
  Profile profile = namer.take();

  std::vector<std::string>& notes = profile.recording.notes;
  if (file.stamp && file.stamp->is_incomplete) {
    notes.push_back(fmt::format("{}part of the run was not recorded", kIncompleteNotePrefix));
  }
  if (is_ours && (!file.stamp || binary.build_id().empty())) {
    notes.push_back(fmt::format(
        "{} has no build id, so the names are right only if {} has not been rebuilt since",
        file.stamp ? "the program" : "this gmon file", binary.path()));
  }
  if (!is_ours && has_glibc_shape(file, code)) {
    if (const auto reason = why_pg_file_is_empty(profile)) notes.push_back(*reason);
  }
  return profile;
}

}  // namespace sprof
