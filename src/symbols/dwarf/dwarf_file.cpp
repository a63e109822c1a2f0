#include "symbols/dwarf/dwarf_file.hpp"

#include <endian.h>
#include <libdeflate.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <future>

#include "base/bytes.hpp"

namespace sprof {
namespace {

constexpr uint32_t kStored = 0;
constexpr uint32_t kZstd = 2;  // ELFCOMPRESS_ZSTD, which older <elf.h> lacks.
constexpr uint64_t kLargestSection = uint64_t{1} << 36;

struct PackedSection {
  std::string name;
  uint32_t method = kStored;
  std::string_view payload;
  uint64_t size = 0;
};

bool is_compressed(const ElfSection& section) {
  return (section.header.sh_flags & SHF_COMPRESSED) != 0 || section.name.starts_with(".zdebug");
}

PackedSection unwrap(const ElfSection& section, std::string_view suffix, unsigned word_size) {
  PackedSection packed{std::string(".debug_").append(suffix), kStored, {}, section.bytes.size()};
  ByteReader reader(section.bytes);
  if ((section.header.sh_flags & SHF_COMPRESSED) != 0) {
    packed.method = static_cast<uint32_t>(reader.read_word(word_size));
    packed.size = reader.read_word(word_size);
    reader.read_word(word_size);
  } else if (is_compressed(section) && section.bytes.starts_with("ZLIB")) {
    reader.take(4);
    packed.method = ELFCOMPRESS_ZLIB;
    packed.size = be64toh(reader.read<uint64_t>());
  }
  if (packed.size > kLargestSection) throw Error("{} has an absurd size", section.name);
  packed.payload = reader.take(reader.remaining());
  return packed;
}

bool inflate_into(const PackedSection& section, char* out) {
  const std::string_view in = section.payload;
  if (section.method == kStored) return in.copy(out, section.size) == section.size;
  if (section.method == kZstd) {
    return ZSTD_decompress(out, section.size, in.data(), in.size()) == section.size;
  }
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return section.method == ELFCOMPRESS_ZLIB && inflater &&
         libdeflate_zlib_decompress(inflater.get(), in.data(), in.size(), out, section.size,
                                    nullptr) == LIBDEFLATE_SUCCESS;
}

// Lays out the file header, the section headers, then the contents; the names come last.
template <typename FileHeader, typename SectionHeader>
std::unique_ptr<ElfFile> build_image(const ElfFile& original, std::vector<PackedSection> sections) {
  using Offset = decltype(SectionHeader::sh_offset);
  sections.push_back({".shstrtab"});
  std::string names(1, '\0');
  std::vector<SectionHeader> headers(1);
  uint64_t size = sizeof(FileHeader) + (sections.size() + 1) * sizeof(SectionHeader);
  for (PackedSection& section : sections) {
    SectionHeader& header = headers.emplace_back();
    header.sh_name = static_cast<uint32_t>(names.size());
    header.sh_type = SHT_PROGBITS;
    names.append(section.name).push_back('\0');
    if (&section == &sections.back()) {
      section = {"", kStored, names, names.size()};
      header.sh_type = SHT_STRTAB;
    }
    header.sh_offset = static_cast<Offset>(size);
    header.sh_size = static_cast<Offset>(section.size);
    size += section.size;
  }
  std::unique_ptr<MappedFile> image = MappedFile::allocate(size);
  if (!image || size != static_cast<Offset>(size)) return nullptr;

  auto header = ByteReader(original.bytes()).read<FileHeader>();
  header.e_phoff = header.e_phnum = 0;
  header.e_shoff = sizeof header;
  header.e_shnum = static_cast<uint16_t>(headers.size());
  header.e_shstrndx = static_cast<uint16_t>(sections.size());
  char* out = image->bytes().data();
  std::memcpy(out, &header, sizeof header);
  std::memcpy(out + sizeof header, headers.data(), headers.size() * sizeof(SectionHeader));
  const auto inflate = [&](size_t first, size_t end) {
    while (first < end && inflate_into(sections[first], out + headers[first + 1].sh_offset)) {
      ++first;
    }
    return first == end;
  };
  // The first section, .debug_info as a rule, takes longer than all the others together.
  const bool is_worth_a_thread = sections[0].method != kStored;
  std::future<bool> others = std::async(std::launch::deferred, inflate, 1, sections.size());
  try {
    if (is_worth_a_thread) others = std::async(std::launch::async, inflate, 1, sections.size());
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): this thread does it all.
  }
  if (!inflate(0, 1) || !others.get()) return nullptr;
  return ElfFile::from_mapping(std::move(image));
}

std::unique_ptr<ElfFile> build_image(const ElfFile& original, std::vector<PackedSection> sections) {
  return original.word_size() == 8
             ? build_image<Elf64_Ehdr, Elf64_Shdr>(original, std::move(sections))
             : build_image<Elf32_Ehdr, Elf32_Shdr>(original, std::move(sections));
}

std::unique_ptr<ElfFile> inflate_sections(const ElfFile& elf,
                                          std::span<const std::string_view> suffixes) try {
  std::vector<PackedSection> sections;
  for (const std::string_view suffix : suffixes) {
    const ElfSection* section = elf.debug_section(suffix);
    if (section != nullptr) sections.push_back(unwrap(*section, suffix, elf.word_size()));
  }
  return build_image(elf, std::move(sections));
} catch (const Error&) {
  return nullptr;
}

}  // namespace

std::unique_ptr<DwarfFile> DwarfFile::open(const ElfFile& elf,
                                           std::span<const std::string_view> suffixes) {
  return with_handle(open_sections(elf, suffixes));
}

std::unique_ptr<DwarfFile> DwarfFile::with_handle(std::unique_ptr<DwarfFile> file) {
  if (file) file->dwarf_ = dwarf_begin_elf(file->elf_->handle(), DWARF_C_READ, nullptr);
  return file && file->dwarf_ != nullptr ? std::move(file) : nullptr;
}

std::unique_ptr<DwarfFile> DwarfFile::open_sections(const ElfFile& elf,
                                                    std::span<const std::string_view> suffixes) {
  std::unique_ptr<DwarfFile> file(new DwarfFile);
  file->elf_ = &elf;
  if (std::any_of(elf.sections().begin(), elf.sections().end(), is_compressed)) {
    file->inflated_ = inflate_sections(elf, suffixes);
    if (!file->inflated_) return nullptr;
    file->elf_ = file->inflated_.get();
  }
  return file;
}

// The image has a byte for each section. libelf lets us point its data elsewhere, so nothing is
// copied.
std::unique_ptr<DwarfFile> DwarfFile::assemble(const ElfFile& model, std::vector<Part> parts) {
  std::erase_if(parts, [](const Part& part) { return part.bytes.empty(); });
  std::vector<PackedSection> sections;
  sections.reserve(parts.size());
  for (const Part& part : parts) {
    sections.push_back({std::string(".debug_").append(part.suffix), kStored, part.bytes, 1});
  }
  std::unique_ptr<DwarfFile> file(new DwarfFile);
  file->inflated_ = build_image(model, std::move(sections));
  if (!file->inflated_) return nullptr;
  file->elf_ = file->inflated_.get();
  for (const Part& part : parts) {
    Elf_Scn* section = file->elf_->debug_section(part.suffix)->handle;
    for (Elf_Data* data : {elf_getdata(section, nullptr), elf_rawdata(section, nullptr)}) {
      if (data == nullptr) return nullptr;
      data->d_buf = const_cast<char*>(part.bytes.data());
      data->d_size = part.bytes.size();
    }
  }
  return with_handle(std::move(file));
}

std::string_view DwarfFile::section(std::string_view suffix) const {
  const ElfSection* found = elf_->debug_section(suffix);
  return found != nullptr ? found->bytes : std::string_view();
}

}  // namespace sprof
