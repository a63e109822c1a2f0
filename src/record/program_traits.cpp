#include "record/program_traits.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "os/procfs.hpp"

namespace sprof {
namespace {

bool uses_function(Binary& program, const char* name) {
  return program.needed_libraries().empty() ? program.find_symbol(name).has_value()
                                            : program.imports_symbol(name);
}

bool has_leak_checker(Binary& program) {
  const std::vector<std::string> libraries = program.needed_libraries();
  const auto is_runtime = [](const std::string& name) {
    return name.starts_with("libasan.") || name.starts_with("liblsan.") ||
           name.starts_with("libclang_rt.asan");
  };
  return std::any_of(libraries.begin(), libraries.end(), is_runtime) ||
         program.find_symbol("__lsan_do_leak_check");
}

}  // namespace

std::shared_ptr<Binary> open_program(const std::string& path) {
  FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  return file ? Binary::open(std::move(file), path) : nullptr;
}

bool profiles_itself(Binary& program) {
  return uses_function(program, "__monstartup") || program.imports_symbol("monstartup");
}

TracingHazards::Traits TracingHazards::traits_of(const std::string& program) {
  struct stat file {};
  if (stat(program.c_str(), &file) != 0) return {};
  const auto [entry, is_new] = traits_.try_emplace({file.st_dev, file.st_ino, version_of(file)});
  if (const auto binary = is_new ? open_program(program) : nullptr) {
    entry->second = {has_leak_checker(*binary), uses_function(*binary, "ptrace")};
  }
  return entry->second;
}

Result<> TracingHazards::check(const std::string& program, pid_t pid) {
  if (!traits_of(program).checks_leaks) return {};
  const std::string environment = read_file(proc_path(pid, "environ")).value_or("");
  for (const char* name : {"ASAN_OPTIONS", "LSAN_OPTIONS"}) {
    const char* options = variable_in(environment, name);
    if (options != nullptr && std::strstr(options, "detect_leaks=0") != nullptr) return {};
  }
  return Failure(
      "its LeakSanitizer fails under ptrace, unless run with LSAN_OPTIONS=detect_leaks=0");
}

}  // namespace sprof
