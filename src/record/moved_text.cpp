#include "record/moved_text.hpp"

#include <algorithm>

#include "record/mapping_source.hpp"

namespace sprof {
namespace {

// The bias that `mapping` implies if it is a part of `segment`.
std::optional<LoadBias> bias_as_part_of(const Segment& segment, const Mapping& mapping) {
  if (mapping.file_offset < page_start(segment.file_offset) ||
      mapping.file_offset >= segment.file_offset + segment.range.size()) {
    return std::nullopt;
  }
  const ElfAddress start = segment.range.start + mapping.file_offset - segment.file_offset;
  return LoadBias{mapping.range.start.value - start.value};
}

}  // namespace

std::vector<const Mapping*> file_neighbours(std::span<const Mapping> mappings, size_t index) {
  constexpr size_t kMostPiecesBetween = 8;
  std::vector<const Mapping*> neighbours;
  for (const bool is_upwards : {false, true}) {
    for (size_t distance = 1; distance <= kMostPiecesBetween; ++distance) {
      const size_t other = is_upwards ? index + distance : index - distance;
      if (other >= mappings.size()) break;
      const Mapping& mapping = mappings[other];
      if (is_anonymous(mapping) || mapping.path == mappings[index].path) continue;
      neighbours.push_back(&mapping);
      if (!is_unlinked(mapping)) break;  // Else it may be another piece of the copy.
    }
  }
  return neighbours;
}

// Segments can share a page of the file, so a neighbour may fit more than one. The right bias is
// the one that explains the most mappings of the file.
std::optional<LoadBias> bias_around(const Mapping& copy, const Mapping& neighbour,
                                    const Binary& binary, std::span<const Mapping> mappings) {
  const auto explained_by = [&](LoadBias bias) {
    return std::ranges::count_if(mappings, [&](const Mapping& mapping) {
      return mapping.inode == neighbour.inode &&
             std::ranges::any_of(binary.segments(), [&](const Segment& segment) {
               return bias_as_part_of(segment, mapping) == bias;
             });
    });
  };
  std::vector<LoadBias> biases;
  for (const Segment& segment : binary.segments()) {
    if (neighbour.executable != segment.executable) continue;
    if (const auto bias = bias_as_part_of(segment, neighbour)) biases.push_back(*bias);
  }
  const auto fits = [&](LoadBias bias) {
    return bias.to_runtime(binary.code_span()).overlaps(copy.range);
  };
  if (std::ranges::none_of(biases, fits)) return std::nullopt;
  const LoadBias best = std::ranges::max(biases, {}, explained_by);
  return fits(best) ? std::optional(best) : std::nullopt;
}

std::optional<RuntimeRange> copied_code(pid_t tid, RuntimeRange range, const Binary& binary,
                                        LoadBias bias) {
  const RuntimeRange code = bias.to_runtime(binary.code_span());
  if (!code.overlaps(range)) return std::nullopt;
  const RuntimeRange shared{std::max(code.start, range.start), std::min(code.end, range.end)};
  if (differs_in_memory(tid, binary, bias, shared)) return std::nullopt;
  return RuntimeRange{RuntimeAddress(page_start(shared.start.value)),
                      RuntimeAddress(whole_pages(shared.end.value))};
}

}  // namespace sprof
