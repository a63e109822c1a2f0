#pragma once

#include <string>
#include <vector>

#include "load/profile_loader.hpp"
#include "profile/compare/runs.hpp"

namespace sprof {

struct DiffSides {
  std::vector<Run> before;
  std::vector<Run> after;
};

// `measure` is as --measure spells it, and may be empty.
ReadOptions read_options_for(const std::string& measure, ReadOptions options);

// From two files, or from one of folded text with two weights a line. ELF files may be among them.
DiffSides load_diff_sides(ProfileLoader& loader, const std::vector<std::string>& files,
                          double folded_rate);

// From any number of runs on each side.
DiffSides load_diff_sides(ProfileLoader& loader, const std::vector<std::string>& before,
                          const std::vector<std::string>& after);

// For the measures that the readers do not know.
void show_measure(DiffSides& sides, const std::string& measure);

}  // namespace sprof
