#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/address.hpp"

namespace sprof {

// An ELF file as a process has it: no section headers, and data that the loader has changed.

// The bias of a module whose first page, `bytes`, is at `start`. Nothing if that is no ELF header.
std::optional<LoadBias> bias_of_first_page(std::string_view bytes, RuntimeAddress start);

// Makes the headers and the dynamic section of `image` those of a file without sections.
void restore_file_headers(std::string& image, LoadBias bias);

}  // namespace sprof
