#include "record/module_table.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.hpp"
#include "tracer/target_memory.hpp"

namespace sprof {
namespace {

constexpr std::string_view kDeletedSuffix = " (deleted)";

std::string path_of(const Mapping& mapping) {
  std::string_view path = mapping.path;
  if (path.ends_with(kDeletedSuffix)) path.remove_suffix(kDeletedSuffix.size());
  return std::string(path);
}

// The path may have been given to another file since, or mean another outside the target's mount
// namespace. Devices are not compared: on btrfs and overlays, stat and maps disagree about them.
FileDescriptor open_mapped_file(pid_t tid, const Mapping& mapping, struct stat& file) {
  const std::string path = path_of(mapping);
  for (const std::string& candidate :
       {mapped_file_link(tid, mapping.range), proc_path(tid, "root") + path, proc_path(tid, "exe"),
        path}) {
    if (stat(candidate.c_str(), &file) != 0 || !S_ISREG(file.st_mode) ||
        file.st_ino != mapping.inode) {
      continue;
    }
    if (FileDescriptor opened = FileDescriptor::open(candidate, O_RDONLY)) return opened;
  }
  return {};
}

bool is_generated_code(const Mapping& mapping) {
  return mapping.inode == 0 || mapping.path.starts_with("/dev/zero") ||
         mapping.path.starts_with("/anon_hugepage");
}

}  // namespace

bool RecordedModule::matches(const std::string& glob) const {
  return glob_matches(glob, std::string(file_name(path))) ||
         (binary && glob_matches(glob, binary->soname()));
}

CodeMapping ModuleTable::resolve(pid_t pid, pid_t tid, const Mapping& mapping) {
  CodeMapping code{.range = mapping.range};
  uint64_t file_offset = mapping.file_offset;
  if (mapping.path == "[vdso]") {
    code.module = vdso_module(tid, mapping);
    file_offset = 0;
  } else if (!is_generated_code(mapping)) {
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

CodeMap ModuleTable::read_code_map(pid_t pid, pid_t tid) {
  CodeMap code;
  for (const Mapping& mapping : read_mappings(tid)) {
    if (mapping.executable && mapping.path != "[vsyscall]") code.add(resolve(pid, tid, mapping));
  }
  return code;
}

ModuleId ModuleTable::file_module(pid_t tid, const Mapping& mapping) {
  const std::pair key(mapping.device, mapping.inode);
  const auto known = files_.find(key);
  struct stat file {};
  // A file that is rewritten in place keeps its inode.
  if (known != files_.end() &&
      (known->second.module == kNoModule || modules_[known->second.module].binary) &&
      (stat(mapping.path.c_str(), &file) != 0 || file.st_ino != mapping.inode ||
       version_of(file) == known->second.modified)) {
    return known->second.module;
  }
  RecordedModule module{.path = path_of(mapping)};
  if (FileDescriptor opened = open_mapped_file(tid, mapping, file)) {
    module.binary =
        Binary::open(std::move(opened), module.path, {proc_path(tid, "root"), use_debuginfod_});
  }
  if (!module.binary && known != files_.end() && !modules_[known->second.module].binary) {
    return known->second.module;
  }
  const bool is_memory_file = !module.binary && module.path.starts_with("/memfd:");
  const ModuleId id = is_memory_file ? kNoModule : add(std::move(module));
  files_[key] = {id, version_of(file)};
  return id;
}

ModuleId ModuleTable::vdso_module(pid_t tid, const Mapping& mapping) {
  const Abi abi = mapping.range.end.value <= uint64_t{1} << 32 ? Abi::I386 : Abi::X86_64;
  const auto [entry, is_new] = vdsos_.try_emplace(abi);
  if (is_new) entry->second = add({.path = "[vdso]"});
  RecordedModule& module = modules_[entry->second];
  if (module.binary) return entry->second;
  // Our own copy serves for a 64-bit process that has already ended.
  const bool is_like_ours = abi == Abi::X86_64 && getauxval(AT_SYSINFO_EHDR) != 0;
  const RuntimeAddress start =
      is_like_ours ? RuntimeAddress(getauxval(AT_SYSINFO_EHDR)) : mapping.range.start;
  std::string image(mapping.range.size(), '\0');
  if (TargetMemory(is_like_ours ? getpid() : tid)
          .read(start, {reinterpret_cast<uint8_t*>(image.data()), image.size()})) {
    module.binary = Binary::from_image(image, module.path);
    if (module.binary) module.code = module.binary->code_span();
  }
  return entry->second;
}

ModuleId ModuleTable::generated_code_module(pid_t pid, pid_t tid) {
  const auto [entry, is_new] = generated_code_.try_emplace(pid);
  if (!is_new) return entry->second;
  RecordedModule module{.path = "[generated]"};
  const pid_t inner_pid =
      read_status(tid).value_or(TaskStatus{.pid_in_namespace = pid}).pid_in_namespace;
  // Held open, since the map is read at the end, when the process and its root may be gone.
  const std::string root = read_link(proc_path(tid, "ns/mnt")) == read_link("/proc/self/ns/mnt")
                               ? ""
                               : proc_path(tid, "root");
  module.symbol_map_directory =
      std::make_shared<FileDescriptor>(FileDescriptor::open(root + "/tmp", O_PATH | O_DIRECTORY));
  if (root.empty() || !*module.symbol_map_directory) module.symbol_map_directory.reset();
  module.symbol_map = fmt::format("perf-{}.map", inner_pid);
  return entry->second = add(std::move(module));
}

ModuleId ModuleTable::add(RecordedModule module) {
  if (module.binary) module.code = module.binary->code_span();
  modules_.push_back(std::move(module));
  return static_cast<ModuleId>(modules_.size() - 1);
}

}  // namespace sprof
