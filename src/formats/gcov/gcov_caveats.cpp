#include "formats/gcov/gcov_caveats.hpp"

#include <sstream>

#include "base/staged_file.hpp"
#include "base/unicode.hpp"
#include "formats/gcov/gcov_files.hpp"

namespace sprof {
namespace {

constexpr const char* kCaveatsName = "/caveats.txt";
constexpr size_t kMostCaveatsOfModule = 40;  // Some name a process, so each run could add one.

}  // namespace

CoverageCaveats read_caveats(const std::string& directory) {
  CoverageCaveats caveats;
  std::istringstream file(read_gcov_file(directory + kCaveatsName).value_or(""));
  uint32_t program = 0;
  uint32_t build = 0;
  for (std::string text; std::getline(file >> std::hex >> program >> build >> std::ws, text);) {
    caveats[program].build = build;
    caveats[program].lines.insert(text);
  }
  return caveats;
}

void add_caveats(const std::string& directory, const CoverageCaveats& added) {
  const CoverageCaveats old = read_caveats(directory);
  CoverageCaveats all = old;
  for (const auto& [program, module] : added) {
    ModuleCaveats& kept = all[program];
    if (kept.build != module.build) kept = {module.build};
    for (const std::string& line : module.lines) {
      if (kept.lines.size() < kMostCaveatsOfModule) kept.lines.insert(displayable(line));
    }
    if (kept.lines.empty()) all.erase(program);
  }
  if (all == old) return;
  std::string text;
  for (const auto& [program, module] : all) {
    for (const std::string& line : module.lines) {
      text += fmt::format("{:08x} {:08x} {}\n", program, module.build, line);
    }
  }
  StagedFile(directory + kCaveatsName, text).commit();
}

}  // namespace sprof
