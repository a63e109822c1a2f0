#include "worker/coverage_output.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "formats/gcov/gcov_directory.hpp"
#include "formats/profile_files.hpp"

namespace sprof {
namespace {

// gcov fails on any version but its own. Its first line is "gcov (VENDOR) 12.2.0 ...".
GcovVersion installed_gcov_version() {
  const std::unique_ptr<FILE, int (*)(FILE*)> gcov(popen("gcov --version 2>/dev/null", "re"),
                                                   pclose);
  const std::string text = gcov ? read_all(fileno(gcov.get())).value_or("") : "";
  const std::string line = text.substr(0, text.find('\n'));
  std::string release;
  std::istringstream(line.substr(line.find(") ") + 1)) >> release;
  return GcovVersion::parse(release).value_or(GcovVersion());
}

std::string rescue_coverage(const Coverage& coverage, const CoverageCaveats& caveats,
                            const GcovVersion& version) {
  for (const std::string& directory : rescue_directories()) {
    std::string path = directory + "/sprof-coverage-XXXXXX";
    if (mkdtemp(path.data()) == nullptr) continue;
    try {
      Coverage written;
      GcovDirectory(path, version, {}).update(coverage, written, caveats);
      return path;
    } catch (const Error&) {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
  }
  return "";
}

}  // namespace

void write_coverage_to(CoverageRequest& request, const std::string& path,
                       const std::string& gcov_version) {
  const std::optional<GcovVersion> version =
      gcov_version.empty() ? installed_gcov_version() : GcovVersion::parse(gcov_version);
  if (!version) {
    throw UsageError(
        "--gcov-version takes a release of gcc from 4.2 on, such as 12.2, or a label "
        "such as B22* or 408*, not '{}'",
        gcov_version);
  }
  GcovDirectory directory(path, *version, {getenv("GCOV_PREFIX"), getenv("GCOV_PREFIX_STRIP")});
  request.destination = directory.path();
  request.save = [directory](const Coverage& now, Coverage& written,
                             const CoverageCaveats& caveats) mutable {
    return directory.update(now, written, caveats);
  };
  request.rescue = [version](const Coverage& coverage, const CoverageCaveats& caveats) {
    return rescue_coverage(coverage, caveats, *version);
  };
}

}  // namespace sprof
