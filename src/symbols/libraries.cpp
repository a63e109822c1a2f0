#include "symbols/libraries.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <sstream>

namespace sprof {
namespace {

constexpr const char* kUsualLibraryPath =
    "/usr/local/lib:/usr/lib/x86_64-linux-gnu:/usr/lib/i386-linux-gnu:/usr/lib/x86_64-linux-musl:"
    "/usr/lib/i386-linux-musl:/usr/lib64:/usr/lib32:/usr/lib:/lib64:/lib";

std::shared_ptr<Binary> open_library(const std::string& name, const Binary& user) {
  constexpr std::string_view kOrigin = "$ORIGIN";
  std::string places;
  if (const char* chosen = std::getenv("LD_LIBRARY_PATH")) places.append(chosen).append(":");
  for (const std::string& paths : user.library_paths()) places.append(paths).append(":");
  std::istringstream directories(places + kUsualLibraryPath);
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (directory.starts_with(kOrigin)) {
      directory.replace(0, kOrigin.size(), user.path().substr(0, user.path().rfind('/') + 1) + ".");
    }
    const std::string path = name.find('/') != name.npos ? name : directory.append("/" + name);
    auto library = Binary::open(FileDescriptor::open(path, O_RDONLY | O_NONBLOCK), path);
    if (library && library->word_size() == user.word_size()) return library;
  }
  return nullptr;
}

}  // namespace

std::vector<std::shared_ptr<Binary>> open_needed_libraries(const Binary& program) {
  std::vector<std::shared_ptr<Binary>> libraries;
  std::set<std::string> seen;
  for (size_t next = 0; next <= libraries.size(); ++next) {
    const Binary& user = next == 0 ? program : *libraries[next - 1];
    for (const std::string& name : user.needed_libraries()) {
      if (!seen.insert(name).second) continue;
      if (auto library = open_library(name, user)) libraries.push_back(std::move(library));
    }
  }
  return libraries;
}

bool is_system_binary(std::string_view path) {
  constexpr std::array kPlaces = {"/lib",   "/usr/lib",   "/bin/", "/usr/bin/",
                                  "/sbin/", "/usr/sbin/", "["};
  return std::ranges::any_of(kPlaces, [&](const char* place) { return path.starts_with(place); });
}

}  // namespace sprof
