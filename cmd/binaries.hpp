#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "profile/profile.hpp"
#include "report/annotate.hpp"
#include "symbols/binary.hpp"

namespace sprof {

std::shared_ptr<Binary> open_binary(const std::string& path);  // Null unless it is x86 ELF.

// The ELF files behind profiles: those that the user named, and those that can be found.
class Binaries {
 public:
  void add_named(std::shared_ptr<Binary> binary) { named_.push_back({std::move(binary)}); }

  // Tries the named files; if there are none, a.out, then every ELF file beside the profile.
  Profile read_gmon(const std::string& path, std::string_view bytes);

  // Names the bare addresses of another tool's profile, where its binaries are at hand.
  void match(Profile& profile);

  // An Error for a named file that no profile had a use for.
  void check_all_matched() const;

  Listing disassemble(const Module& module, const std::vector<ElfAddress>& addresses);

 private:
  struct Named {
    std::shared_ptr<Binary> binary;
    bool is_matched = false;
  };

  std::shared_ptr<Binary> find(const Module& module);
  Profile read_gmon_of_neighbour(const std::string& path, std::string_view bytes);
  const std::vector<std::shared_ptr<Binary>>& binaries_in(const std::string& directory);

  std::vector<Named> named_;
  std::map<std::string, std::shared_ptr<Binary>> by_path_;
  std::map<std::string, std::vector<std::shared_ptr<Binary>>> by_directory_;
};

}  // namespace sprof
