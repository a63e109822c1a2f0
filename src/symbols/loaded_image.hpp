#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/binary.hpp"

namespace sprof {

// An ELF file as a process has it: no section headers, and data that the loader has changed.

struct LoadedLayout {
  LoadBias bias;
  std::vector<Segment> segments;  // As far as they come from the file.
};

// Of a module whose first page is at `start`. Nothing, with errno set, if that has no ELF header.
std::optional<LoadedLayout> read_layout(std::string_view first_page, RuntimeAddress start);

// Makes the headers and the dynamic section of `image` those of a file without sections.
void restore_file_headers(std::string& image, LoadBias bias);

}  // namespace sprof
