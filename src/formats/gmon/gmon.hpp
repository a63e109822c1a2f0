#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/profile.hpp"

namespace sprof {

enum GmonTag : uint8_t { kHistogramTag, kArcTag, kBlockCountsTag };

// A run id fills gmon's spare header bytes: "sprf" and eight random letters.
std::string new_run_id();
std::string run_id_of_gmon(std::string_view bytes);  // Empty unless sprof wrote it as half a pair.

// What sprof keeps in the bytes after the name of a histogram's unit. gprof ignores them, and
// `gprof -s` copies them.
struct GmonStamp {
  static constexpr std::string_view kPrefix{"seconds\0sp", 10};

  bool is_incomplete = false;
  uint32_t build = 0;  // See build_checksum; zero if there was no module.
};

// Tells builds apart by their build ids; without one, by where the code lies.
uint32_t build_checksum(const std::string& build_id, ElfRange code);

// One module's CPU time and exact calls, for GNU gprof. Without a module, an empty profile.
std::string write_gmon(const Profile& profile, std::optional<ModuleId> module,
                       const std::string& run_id = "");

// A gmon file as it is: addresses without names.
struct GmonFile {
  struct Bins {
    ElfRange range;
    std::vector<uint16_t> ticks;
  };
  struct Arc {
    ElfAddress caller;  // Zero for a call from outside the module.
    ElfAddress callee;
    uint64_t calls = 0;
  };

  std::vector<Bins> histograms;
  std::vector<Arc> arcs;
  unsigned rate = 100;  // The old BSD layout does not say.
  bool is_from_ld_profile = false;
  std::optional<GmonStamp> stamp;
};

// Any layout: GNU's tagged one, LD_PROFILE's, old BSD, 4.4BSD, or arcs alone. A file does not give
// its word size, nor an untagged one the width of its counts, so `code`, which spans the module's
// functions, tells the readings apart. Damage is an Error.
GmonFile read_gmon(std::string_view bytes, unsigned word_size, ElfRange code);

void check_gmon_is_whole(std::string_view bytes);  // An Error unless one word size reads it.
bool is_tagged_gmon(std::string_view bytes);
bool may_be_untagged_gmon(std::string_view bytes);  // These have no magic number.

}  // namespace sprof
