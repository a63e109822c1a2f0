#include "record/module_table.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/shortage.hpp"
#include "base/text.hpp"
#include "os/target_memory.hpp"
#include "record/mapping_source.hpp"
#include "record/moved_text.hpp"
#include "record/real_program.hpp"

namespace sprof {

bool RecordedModule::matches(const std::string& glob) const {
  return glob_matches(glob, std::string(file_name(path))) ||
         (binary && glob_matches(glob, binary->soname()));
}

CodeMapping ModuleTable::resolve(pid_t pid, pid_t tid, const Mapping& mapping) {
  CodeMapping code{.range = mapping.range};
  uint64_t file_offset = mapping.file_offset;
  if (mapping.is_vdso()) {
    code.module = vdso_module(tid, mapping);
    file_offset = 0;
  } else if (is_jitdump_path(path_of(mapping))) {
    open_jitdump(pid, tid, mapping);
  } else if (!is_anonymous(mapping)) {
    code.module = file_module(tid, mapping);
  }
  // Compilers that keep code writable and executable apart put it in a memory file.
  if (code.module == kNoModule) {
    code.module = generated_code_module(pid, tid);
    file_offset = mapping.range.start.value;
  }
  RecordedModule& module = modules_[code.module];
  const auto bias = module.binary ? module.binary->bias_of_mapping(mapping.range.start, file_offset)
                                  : std::nullopt;
  code.bias = bias.value_or(LoadBias{mapping.range.start.value - file_offset});
  if (bias) code.binary = module.binary;
  if (!module.binary) {
    const ElfRange offsets{ElfAddress(file_offset), ElfAddress(file_offset + mapping.range.size())};
    module.code = module.code.size() == 0 ? offsets
                                          : ElfRange{std::min(module.code.start, offsets.start),
                                                     std::max(module.code.end, offsets.end)};
  }
  return code;
}

// No mappings can also mean that the process has ended, which is nothing to tell of.
std::vector<Mapping> ModuleTable::mappings_of(pid_t pid, pid_t tid) {
  std::vector<Mapping> mappings = read_mappings(tid);
  if (!mappings.empty()) return mappings;
  if (FileDescriptor::open(proc_path(tid, "maps"), O_RDONLY)) return read_mappings(tid);
  const int error = errno;
  const std::optional<TaskStatus> status = read_status(tid);
  if (error != ENOENT && error != ESRCH && !(status && status->is_dead())) {
    unread_processes_[error].insert(pid);
  }
  return {};
}

CodeMap ModuleTable::read_code_map(pid_t pid, pid_t tid) {
  const std::vector<Mapping> mappings = mappings_of(pid, tid);
  CodeMap code;
  for (size_t index = 0; index < mappings.size(); ++index) {
    const Mapping& mapping = mappings[index];
    if (!mapping.executable || mapping.path == "[vsyscall]") continue;
    // A copy in a memory file may well begin with the ELF header, so it is looked for first.
    const bool may_be_copy = !mapping.is_vdso() && (is_anonymous(mapping) || is_unlinked(mapping));
    std::vector<CodeMapping> originals;
    if (may_be_copy) originals = originals_of(tid, mappings, index);
    if (originals.empty() || originals[0].range != mapping.range) {
      CodeMapping resolved = resolve(pid, tid, mapping);
      if (!resolved.binary && !may_be_copy) originals = originals_of(tid, mappings, index);
      code.add(std::move(resolved));
    }
    for (CodeMapping& original : originals) code.add(std::move(original));
  }
  add_moved_program(tid, code);
  return code;
}

std::vector<CodeMapping> ModuleTable::originals_of(pid_t tid, std::span<const Mapping> mappings,
                                                   size_t index) {
  const Mapping& copy = mappings[index];
  std::vector<CodeMapping> originals;
  for (const Mapping* neighbour : file_neighbours(mappings, index)) {
    const Binary* binary = peek_at(tid, *neighbour);
    const auto bias =
        binary != nullptr ? bias_around(copy, *neighbour, *binary, mappings) : std::nullopt;
    const auto range = bias ? copied_code(tid, copy.range, *binary, *bias) : std::nullopt;
    const ModuleId id = range ? file_module(tid, *neighbour) : kNoModule;
    if (!bias || !range || id == kNoModule || !modules_[id].binary) continue;
    originals.push_back({*range, id, *bias, modules_[id].binary, true});
    if (*range == copy.range) break;
  }
  return originals;
}

// libhugetlbfs can move every segment, and then only the kernel's record of the exec is left.
void ModuleTable::add_moved_program(pid_t tid, CodeMap& code) {
  const std::string link = proc_path(tid, "exe");
  struct stat file {};
  if (program_among(code) || stat(link.c_str(), &file) != 0) return;
  const Mapping program{.device = file.st_dev, .inode = file.st_ino, .path = read_link(link)};
  const Binary* binary = peek_at(tid, program);
  if (binary == nullptr || !binary->is_program()) return;
  const auto entry = read_auxiliary_value(tid, abi_of_word_size(binary->word_size()), AT_ENTRY);
  if (!entry) return;
  const LoadBias bias{*entry - binary->entry_point().value};
  for (const CodeMapping& mapping : std::vector(code.mappings())) {
    const auto range =
        mapping.binary ? std::nullopt : copied_code(tid, mapping.range, *binary, bias);
    const ModuleId id = range ? file_module(tid, program) : kNoModule;
    if (range && id != kNoModule && modules_[id].binary) {
      code.add({*range, id, bias, modules_[id].binary, true});
    }
  }
}

// Null for anything but an ELF file. Most neighbours of generated code hold no code themselves.
const Binary* ModuleTable::peek_at(pid_t tid, const Mapping& mapping) {
  const FileKey key(mapping.device, mapping.inode);
  if (const auto known = files_.find(key); known != files_.end()) {
    return known->second.module != kNoModule ? modules_[known->second.module].binary.get()
                                             : nullptr;
  }
  if (!peeked_files_.contains(key)) {
    MappingSource source = open_mapping_source(tid, mapping, debug_search(tid));
    if (is_shortage(source.error)) return nullptr;
    peeked_files_[key] = std::move(source.binary);
  }
  return peeked_files_[key].get();
}

DebugSearch ModuleTable::debug_search(pid_t tid) const {
  return {proc_path(tid, "root"), use_debuginfod_};
}

bool ModuleTable::is_current(const FileVersion& known, pid_t tid, const Mapping& mapping) const {
  if (known.module == kNoModule) return true;
  const RecordedModule& module = modules_[known.module];
  if (!module.binary && module.error != ENOEXEC) return false;
  // We do not hold such a file open, so its inode may have gone to another.
  if (module.binary && module.binary->is_loaded_image()) {
    const auto bias = module.binary->bias_of_mapping(mapping.range.start, mapping.file_offset);
    return bias && module.path == path_of(mapping) &&
           !has_other_headers(tid, *module.binary, *bias);
  }
  // A file that is rewritten in place keeps its inode.
  struct stat file {};
  const std::string& path = module.path.ends_with(mapping.path) ? module.path : mapping.path;
  return stat(path.c_str(), &file) != 0 || file.st_ino != mapping.inode ||
         version_of(file) == known.modified;
}

// kNoModule for a memory file that is not known to hold a library.
ModuleId ModuleTable::file_module(pid_t tid, const Mapping& mapping) {
  const FileKey key(mapping.device, mapping.inode);
  const auto known = files_.find(key);
  if (known != files_.end() && is_current(known->second, tid, mapping)) return known->second.module;

  MappingSource source = open_mapping_source(tid, mapping, debug_search(tid));
  const int64_t modified = version_of(source.status);
  if (is_shortage(source.error)) {
    report_failure(
        fmt::format("sprof could not read {}: {}", source.path, errno_text(source.error)));
  }
  if (!source.binary && source.path.starts_with("/memfd:")) {
    if (source.error == ENOEXEC) {
      files_[key] = {kNoModule, modified};
    } else {
      unread_memory_files_.emplace(source.path, source.error);
    }
    return kNoModule;
  }
  if (!source.binary && known != files_.end() && !modules_[known->second.module].binary) {
    return known->second.module;
  }
  const bool is_opened = source.binary && !source.binary->is_loaded_image();
  const FileKey opened_key(source.status.st_dev, source.status.st_ino);
  const auto opened = is_opened ? opened_files_.find(opened_key) : opened_files_.end();
  const ModuleId id =
      opened != opened_files_.end() && opened->second.modified == modified
          ? opened->second.module
          : add({.path = source.path, .binary = source.binary, .error = source.error});
  if (is_opened) opened_files_[opened_key] = {id, modified};
  files_[key] = {id, modified};
  return id;
}

std::vector<std::string> ModuleTable::notes() const {
  constexpr size_t kMostMemoryFiles = 3;
  std::vector<std::string> notes;
  for (const auto& [path, error] : unread_memory_files_) {
    if (notes.size() == kMostMemoryFiles) break;
    notes.push_back(fmt::format(
        "{} could not be read ({}); if it is a library, its code is shown as [generated]", path,
        error == ENOENT ? "it was closed, and unmapped or its process had ended"
                        : errno_text(error)));
  }
  for (const auto& [error, pids] : unread_processes_) {
    const bool is_refusal = error == EACCES || error == EPERM;
    notes.push_back(fmt::format(
        "the mappings of process {}{} could not be read ({}), so some code may be shown as "
        "[unknown]{}",
        *pids.begin(), pids.size() > 1 ? fmt::format(" and {} more", pids.size() - 1) : "",
        errno_text(error),
        is_refusal
            ? "; only root may read those of a process that is not dumpable, or is another user's"
            : ""));
  }
  return notes;
}

ModuleId ModuleTable::vdso_module(pid_t tid, const Mapping& mapping) {
  const Abi abi = mapping.range.end.value <= uint64_t{1} << 32 ? Abi::I386 : Abi::X86_64;
  const auto [entry, is_new] = vdsos_.try_emplace(abi);
  if (is_new) entry->second = add({.path = "[vdso]", .is_vdso = true});
  RecordedModule& module = modules_[entry->second];
  if (module.binary) return entry->second;
  // Our own copy serves for a 64-bit process that has already ended.
  const bool is_like_ours = abi == Abi::X86_64 && getauxval(AT_SYSINFO_EHDR) != 0;
  const RuntimeAddress start =
      is_like_ours ? RuntimeAddress(getauxval(AT_SYSINFO_EHDR)) : mapping.range.start;
  std::string image(mapping.range.size(), '\0');
  const TargetMemory memory(is_like_ours ? getpid() : tid);
  module.error = memory.is_open() ? ESRCH : errno;
  if (memory.read(start, {reinterpret_cast<uint8_t*>(image.data()), image.size()})) {
    module.binary = Binary::from_image(image, module.path);
    module.error = module.binary ? 0 : errno;
    if (module.binary) module.code = module.binary->code_span();
  }
  return entry->second;
}

ModuleId ModuleTable::generated_code_module(pid_t pid, pid_t tid) {
  const auto [entry, is_new] = generated_code_.try_emplace(pid);
  if (!is_new) return entry->second;
  return entry->second = add({.path = std::string(module_path_of(FrameKind::Jit)),
                              .kind = FrameKind::Jit,
                              .jit = jit_.add(pid, tid)});
}

void ModuleTable::open_jitdump(pid_t pid, pid_t tid, const Mapping& mapping) {
  const ModuleId id = generated_code_module(pid, tid);
  JitProcess& process = *modules_[id].jit;
  if (process.awaits_dump(path_of(mapping))) process.open_dump(open_mapped_file(tid, mapping));
}

void ModuleTable::on_program_end(pid_t pid) {
  generated_code_.erase(pid);
  jit_.on_program_end(pid);
}

ModuleId ModuleTable::kernel_module() {
  if (kernel_ == kNoModule) {
    kernel_ =
        add({.path = std::string(module_path_of(FrameKind::Kernel)), .kind = FrameKind::Kernel});
  }
  return kernel_;
}

ModuleId ModuleTable::add(RecordedModule module) {
  if (module.binary) module.code = module.binary->code_span();
  modules_.push_back(std::move(module));
  return static_cast<ModuleId>(modules_.size() - 1);
}

}  // namespace sprof
