#include "record/mapping_source.hpp"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

#include "os/target_memory.hpp"
#include "record/overlay_files.hpp"
#include "symbols/loaded_image.hpp"

namespace sprof {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";

bool means_absence(int error_number) {
  return error_number == ENOENT || error_number == ENOTDIR || error_number == ESRCH;
}

// The path may have been given to another file since, or mean another outside the target's mount
// namespace. Devices are not compared: on btrfs and overlays, stat and maps disagree about them.
bool is_file_of(const Mapping& mapping, const struct stat& file) {
  return S_ISREG(file.st_mode) && file.st_ino == mapping.inode;
}

class SourceSearch {
 public:
  SourceSearch(pid_t tid, Mapping mapping) : tid_(tid), mapping_(std::move(mapping)) {}

  MappingSource open_binary(const DebugSearch& search) {
    if (FileDescriptor file = open_file()) {
      source_.binary = Binary::open(std::move(file), source_.path, search);
      source_.error = source_.binary ? 0 : errno;
    } else if (source_.error == ENOENT || source_.error == EACCES) {
      try_memory(search);
    }
    return source_;
  }

  FileDescriptor open_file() {
    source_.error = ENOENT;
    if (!is_unlinked(mapping_) && !is_at_its_path()) {
      mapping_ = as_seen_through_overlay(tid_, mapping_).value_or(mapping_);
    }
    source_.path = path_of(mapping_);
    if (try_file(mapped_file_link(tid_, mapping_.range))) return std::move(file_);
    // Only the refusal of that link says nothing about the file.
    if (source_.error == EPERM || source_.error == EACCES) source_.error = ENOENT;
    if (try_file(proc_path(tid_, "root") + source_.path) || try_link(proc_path(tid_, "exe")) ||
        try_file(source_.path) || try_descriptors()) {
      return std::move(file_);
    }
    return {};
  }

 private:
  bool is_at_its_path() const {
    struct stat file {};
    return stat((proc_path(tid_, "root") + mapping_.path).c_str(), &file) == 0 &&
           is_file_of(mapping_, file);
  }

  bool fail(int error_number) {
    if (!means_absence(error_number) && !is_shortage(source_.error)) source_.error = error_number;
    return false;
  }

  // These return whether the search is over.
  bool try_file(const std::string& path) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0) return fail(errno);
    if (!is_file_of(mapping_, file)) return false;
    FileDescriptor opened = FileDescriptor::open(path, O_RDONLY | O_NONBLOCK);
    if (!opened || fstat(opened.get(), &file) != 0) return fail(errno);
    if (!is_file_of(mapping_, file)) return false;
    file_ = std::move(opened);
    source_.status = file;
    return true;
  }

  // Another file system may have a file of the same number, so the name must agree too.
  bool try_link(const std::string& link) {
    return path_of({.path = read_link(link)}) == source_.path && try_file(link);
  }

  bool try_descriptors() {
    std::error_code error;
    for (std::filesystem::directory_iterator each(proc_path(tid_, "fd"), error), end;
         !error && each != end; each.increment(error)) {
      if (try_link(each->path())) return true;
    }
    return error && fail(error.value());
  }

  // Where the loader put the start of the file. It leaves no holes between the parts.
  std::optional<Mapping> first_part() const {
    std::vector<Mapping> parts = read_mappings(tid_);
    std::erase_if(parts, [&](const Mapping& part) {
      return part.inode != mapping_.inode || path_of(part) != source_.path;
    });
    const auto ours = std::ranges::find_if(
        parts, [&](const Mapping& part) { return part.range.overlaps(mapping_.range); });
    if (ours == parts.end()) return std::nullopt;
    auto first = ours;
    while (first != parts.begin() && std::prev(first)->range.end == first->range.start) --first;
    return *first;
  }

  void try_memory(const DebugSearch& search) {
    constexpr uint64_t kLargestImage = uint64_t{1} << 30;
    const std::optional<Mapping> first = first_part();
    if (!first) return;
    const TargetMemory memory(tid_);
    if (!memory.is_open()) {
      fail(errno);
      return;
    }
    const auto read = [&](RuntimeAddress address, std::span<char> bytes) {
      return memory.read(address, {reinterpret_cast<uint8_t*>(bytes.data()), bytes.size()});
    };
    std::string image(kPageSize, '\0');
    if (first->file_offset == 0 && !read(first->range.start, image)) return;
    const std::optional<LoadedLayout> layout = read_layout(image, first->range.start);
    if (!layout) {
      if (errno != ENOEXEC || source_.path.starts_with("/memfd:")) source_.error = errno;
      return;
    }
    for (const Segment& segment : layout->segments) {
      const uint64_t size = segment.range.size();
      if (segment.file_offset > kLargestImage || size > kLargestImage) return;
      image.resize(std::max<uint64_t>(image.size(), segment.file_offset + size));
      const RuntimeAddress start = layout->bias.to_runtime(segment.range.start);
      if (!read(start, std::span(image).subspan(segment.file_offset, size))) return;
    }
    source_.binary =
        Binary::from_loaded_image(std::move(image), layout->bias, source_.path, search);
    source_.error = source_.binary ? 0 : errno;
  }

  pid_t tid_;
  Mapping mapping_;
  FileDescriptor file_;
  MappingSource source_;
};

// Empty if it cannot be read.
std::vector<uint8_t> bytes_in_memory(pid_t tid, RuntimeAddress start, size_t size) {
  std::vector<uint8_t> bytes(size);
  bytes.resize(TargetMemory(tid).read_some(start, bytes));
  return bytes;
}

}  // namespace

std::string path_of(const Mapping& mapping) {
  std::string_view path = mapping.path;
  if (is_unlinked(mapping)) path.remove_suffix(kDeletedSuffix.size());
  return std::string(path);
}

bool is_anonymous(const Mapping& mapping) {
  return mapping.inode == 0 || mapping.path.starts_with("/dev/zero") ||
         mapping.path.starts_with("/anon_hugepage");
}

bool is_unlinked(const Mapping& mapping) {
  return mapping.path.ends_with(kDeletedSuffix);
}

bool is_shortage(int error_number) {
  return error_number == EMFILE || error_number == ENFILE || error_number == ENOMEM ||
         error_number == EAGAIN;
}

MappingSource open_mapping_source(pid_t tid, const Mapping& mapping, const DebugSearch& search) {
  return SourceSearch(tid, mapping).open_binary(search);
}

FileDescriptor open_mapped_file(pid_t tid, const Mapping& mapping) {
  return SourceSearch(tid, mapping).open_file();
}

bool differs_in_memory(pid_t tid, const Binary& binary, LoadBias bias, RuntimeRange part) {
  const std::span<const uint8_t> file = binary.bytes_at(bias.to_elf(part.start));
  const std::vector<uint8_t> memory =
      bytes_in_memory(tid, part.start, std::min({file.size(), part.size(), kPageSize}));
  if (std::ranges::all_of(memory, [](uint8_t byte) { return byte == 0; })) return false;
  const size_t alike = std::inner_product(memory.begin(), memory.end(), file.begin(), size_t{0},
                                          std::plus<>(), std::equal_to<>());
  return alike < memory.size() / 2;
}

bool has_other_headers(pid_t tid, const Binary& binary, LoadBias bias) {
  constexpr size_t kFileHeaderSize = 64;  // Ours says that there are no sections.
  constexpr size_t kComparedSize = 768;
  const ElfAddress start = binary.span().start + kFileHeaderSize;
  const std::span<const uint8_t> ours = binary.bytes_at(start);
  const std::vector<uint8_t> memory =
      bytes_in_memory(tid, bias.to_runtime(start), std::min(ours.size(), kComparedSize));
  return !std::equal(memory.begin(), memory.end(), ours.begin());
}

}  // namespace sprof
