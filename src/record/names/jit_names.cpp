#include "record/names/jit_names.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <sstream>

namespace sprof {

std::string read_symbol_map(const RecordedModule& module) {
  if (module.final_symbols) return *module.final_symbols;
  const std::string path =
      module.symbol_map_directory ? module.symbol_map : "/tmp/" + module.symbol_map;
  const int directory = module.symbol_map_directory ? module.symbol_map_directory->get() : AT_FDCWD;
  // Anyone can make a file of that name, and a link or a FIFO is no map.
  const FileDescriptor file(
      openat(directory, path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return read_all(file.get()).value_or("");
}

// Each line is "START SIZE NAME". Where code was replaced, the later line wins.
Names name_generated_code(const RecordedModule& module, const Addresses& wanted) {
  Names names;
  std::istringstream lines(read_symbol_map(module));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    ElfAddress start;
    uint64_t size = 0;
    std::string name;
    if (!std::getline(fields >> std::hex >> start.value >> size >> std::ws, name, '\r')) continue;
    for (auto inside = wanted.lower_bound(start);
         inside != wanted.end() && inside->first - start < size; ++inside) {
      names[inside->first] = {{.name = name, .system_name = name, .function_start = start}};
    }
  }
  return names;
}

}  // namespace sprof
