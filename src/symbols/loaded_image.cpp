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

std::optional<LoadBias> bias_of_first_page(std::string_view bytes, RuntimeAddress start) {
  std::string page(bytes);
  const std::unique_ptr<ElfFile> elf = open_headers(page);
  const GElf_Phdr* first = elf ? elf->program_header(PT_LOAD) : nullptr;
  if (first == nullptr) return std::nullopt;
  return LoadBias{start.value - (first->p_vaddr - first->p_offset)};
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
