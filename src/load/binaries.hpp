#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "profile/profile.hpp"
#include "report/text/annotate.hpp"
#include "symbols/binary.hpp"
#include "symbols/debug_files.hpp"

namespace sprof {

// Null unless it is x86 ELF.
std::shared_ptr<Binary> open_binary(const std::string& path, DebugSearch search = {});

// The ELF files behind profiles: those that the user named, and those that can be found.
class Binaries {
 public:
  explicit Binaries(bool uses_debuginfod);  // An Error if no server can be asked.

  std::shared_ptr<Binary> open(const std::string& path) const { return open_binary(path, search_); }
  void add_named(std::shared_ptr<Binary> binary) { named_.push_back({std::move(binary)}); }

  // Tries the named files; if there are none, a.out, then every ELF file beside the profile.
  Profile read_gmon(const std::string& path, std::string_view bytes);

  // Adds the names and lines that a profile lacks: from named files and debuginfod, and for another
  // tool's bare addresses also from the binaries at their recorded paths.
  void match(Profile& profile);

  // An Error for a named file that no profile had a use for.
  void check_all_matched() const;

  std::shared_ptr<Binary> find(const Module& module);  // Null unless it is the same build.
  Listing disassemble(const Module& module, const std::vector<ElfAddress>& addresses);

 private:
  struct Named {
    std::shared_ptr<Binary> binary;
    bool is_matched = false;
  };

  std::shared_ptr<Binary> find_named(const Module& module) const;
  std::shared_ptr<Binary> fetch(const Module& module, Download what);
  std::shared_ptr<Binary> source_of_names(const Module& module, bool has_bare_addresses);
  Profile read_gmon_of_neighbour(const std::string& path, std::string_view bytes);
  const std::vector<std::shared_ptr<Binary>>& binaries_in(const std::string& directory);

  DebugSearch search_;
  std::vector<Named> named_;
  std::map<std::pair<std::string, Download>, std::shared_ptr<Binary>> fetched_;
  std::map<std::string, std::shared_ptr<Binary>> by_path_;
  std::map<std::string, std::vector<std::shared_ptr<Binary>>> by_directory_;
};

}  // namespace sprof
