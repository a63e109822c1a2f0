#include "cmd/coverage_options.hpp"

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

std::vector<Option> CoverageOptions::options() {
  return {
      {"--coverage", "DIR", &directory_, "Record which lines run, as gcno, gcda and DIR/lcov.info"},
      {"--coverage-counts", "", &request_.with_counts, "Count lines, calls and branches exactly"},
      {"--coverage-include", "GLOB", &request_.include,
       "Cover only these source files (default: all but system headers)"},
      {"--coverage-exclude", "GLOB", &request_.exclude, "Leave out these source files"},
      {"--coverage-library", "GLOB", &request_.libraries, "Cover these system libraries too"},
      {"--gcov-version", "VERSION", &version_,
       "Write for this gcov: 12.2, B22*, 408* and so on (default: the installed one)"}};
}

std::optional<CoverageRequest> CoverageOptions::request() const {
  if (directory_.empty()) {
    if (request_.with_counts || !version_.empty() || !request_.include.empty() ||
        !request_.exclude.empty() || !request_.libraries.empty()) {
      throw UsageError("the coverage options need a directory to write to: add --coverage DIR");
    }
    return std::nullopt;
  }
  const std::optional<GcovVersion> version =
      version_.empty() ? installed_gcov_version() : GcovVersion::parse(version_);
  if (!version) {
    throw UsageError(
        "--gcov-version takes a release of gcc from 4.2 on, such as 12.2, or a label "
        "such as B22* or 408*, not '{}'",
        version_);
  }
  GcovDirectory directory(directory_, *version,
                          {getenv("GCOV_PREFIX"), getenv("GCOV_PREFIX_STRIP")});
  CoverageRequest request = request_;
  request.destination = directory.path();
  request.save = [directory](const Coverage& now, Coverage& written,
                             const CoverageCaveats& caveats) mutable {
    return directory.update(now, written, caveats);
  };
  request.rescue = [version](const Coverage& coverage, const CoverageCaveats& caveats) {
    return rescue_coverage(coverage, caveats, *version);
  };
  return request;
}

}  // namespace sprof
