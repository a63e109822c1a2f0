#pragma once

#include <optional>
#include <span>

#include "os/procfs.hpp"
#include "symbols/binary.hpp"

// To get huge pages, a program may copy its code into anonymous memory or a memory file, and map
// that where the code was. Its other segments stay, and show whose place the copy has.
namespace sprof {

// The mappings of other files that are nearest to mappings[index], below and above it.
std::vector<const Mapping*> file_neighbours(std::span<const Mapping> mappings, size_t index);

// The bias at which `binary`, the file of `neighbour`, would have code where `copy` is.
std::optional<LoadBias> bias_around(const Mapping& copy, const Mapping& neighbour,
                                    const Binary& binary, std::span<const Mapping> mappings);

// The part of `range` that holds code of `binary`, by its place and its contents.
std::optional<RuntimeRange> copied_code(pid_t tid, RuntimeRange range, const Binary& binary,
                                        LoadBias bias);

}  // namespace sprof
