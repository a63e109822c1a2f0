#include "symbols/loaded_image.hpp"

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "symbols/elf_file.hpp"

namespace sprof {
namespace {

// Returns whether `image` is long enough to have a header.
template <typename FileHeader>
bool forget_sections(std::string& image) {
  if (image.size() < sizeof(FileHeader)) return false;
  auto header = ByteReader(image).read<FileHeader>();
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  std::memcpy(image.data(), &header, sizeof header);
  return true;
}

std::unique_ptr<ElfFile> open_headers(std::string& image) {
  const bool is_64_bit = image.size() > EI_CLASS && image[EI_CLASS] == ELFCLASS64;
  const bool has_header =
      is_64_bit ? forget_sections<Elf64_Ehdr>(image) : forget_sections<Elf32_Ehdr>(image);
  return has_header ? ElfFile::from_image(std::string_view(image).substr(0, kPageSize)) : nullptr;
}

}  // namespace

std::optional<LoadedLayout> read_layout(std::string_view first_page, RuntimeAddress start) {
  std::string page(first_page);
  const std::unique_ptr<ElfFile> elf = open_headers(page);
  if (!elf) return std::nullopt;
  LoadedLayout layout;
  for (const GElf_Phdr& header : elf->program_headers()) {
    if (header.p_type != PT_LOAD) continue;
    if (layout.segments.empty()) layout.bias = {start.value - (header.p_vaddr - header.p_offset)};
    const ElfAddress address(header.p_vaddr);
    layout.segments.push_back({{address, address + header.p_filesz}, header.p_offset});
  }
  return layout;
}

// glibc's loader adds the bias to some of the addresses, and musl's to none.
void restore_file_headers(std::string& image, LoadBias bias) {
  const std::unique_ptr<ElfFile> elf = open_headers(image);
  const GElf_Phdr* dynamic = elf ? elf->program_header(PT_DYNAMIC) : nullptr;
  if (dynamic == nullptr || dynamic->p_offset >= image.size()) return;
  const unsigned word = elf->word_size();
  ByteReader reader(std::string_view(image).substr(dynamic->p_offset, dynamic->p_filesz));
  while (reader.remaining() >= 2 * word) {
    const auto tag = static_cast<int64_t>(reader.read_word(word));
    const size_t offset = dynamic->p_offset + reader.position();
    const uint64_t value = reader.read_word(word);
    if (value < bias.value || std::ranges::count(kDynamicTableTags, tag) == 0) continue;
    const ElfAddress linked = bias.to_elf(RuntimeAddress(value));
    std::memcpy(&image[offset], &linked.value, word);
  }
}

}  // namespace sprof
