#include "base/text.hpp"
#include "cmd/command.hpp"
#include "load/binaries.hpp"

namespace sprof {

// glibc's is: sprof [-c] [-p] [-q] LIBRARY [PROFILE]
std::vector<std::string> translate_glibc_form(std::vector<std::string> arguments) {
  std::vector<std::string> views;
  std::vector<std::string> files;
  for (const std::string& word : arguments) {
    const bool is_letters =
        word.size() > 1 && word.find_first_not_of("cpq", 1) == std::string::npos;
    if (!word.starts_with('-')) {
      files.push_back(word);
    } else if (is_letters || word == "--call-pairs" || word == "--graph") {
      views.push_back(word);
    } else if (word == "--flat-profile") {
      views.emplace_back("--flat");
    } else {
      return arguments;
    }
  }
  // No subcommand has a dot or a slash in its name.
  if (files.empty() || files.size() > 2 || files[0].find_first_of("./") == std::string::npos) {
    return arguments;
  }
  if (files[0].find(".so") == std::string::npos && !files.back().ends_with(".profile")) {
    return arguments;
  }
  if (files.size() == 1) {
    const std::shared_ptr<Binary> library = open_binary(files[0]);
    if (!library) return arguments;
    const std::string& soname = library->soname();
    files.push_back((soname.empty() ? std::string(file_name(files[0])) : soname) + ".profile");
  }
  if (views.empty()) views = {"--flat", "--graph"};
  views.insert(views.begin(), "report");
  views.insert(views.end(), files.begin(), files.end());
  return views;
}

}  // namespace sprof
