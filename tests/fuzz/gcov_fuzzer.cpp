// The input is the length of a gcno file in two bytes, that file, and a gcda file.
#include <cassert>

#include "formats/gcov/gcov_pair.hpp"
#include "formats/gcov/lcov.hpp"
#include "report/json/json.hpp"
#include "report/text/coverage_view.hpp"

namespace {

using namespace sprof;

// Whatever was read can be written, and reads back with the same lines.
void check_round_trip(const std::string& path, const SourceCoverage& source,
                      const GcovVersion& version) {
  const GcovPair pair = to_gcov_pair(path, source, version);
  const Coverage again = from_gcov_pair(
      {read_gcno(write_gcno(pair.notes)), read_gcda(write_gcda(pair.data, GcdaAudience::Tools))});
  assert(again.size() == 1 && again.begin()->second.lines.size() == source.lines.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  GcovPair pair;
  Coverage coverage;
  try {
    ByteReader input({data, size});
    pair.notes = read_gcno(input.take(input.read<uint16_t>()));
    pair.data = read_gcda(input.take(input.remaining()));
    coverage = from_gcov_pair(pair);
  } catch (const Error&) {
    return 0;
  }
  if (coverage.empty()) return 0;
  coverage_tables(coverage, {.width = 60}, false);
  coverage_json(coverage);
  write_lcov(coverage);
  for (const auto& [path, source] : coverage) {
    if (!path.empty()) check_round_trip(path, source, pair.notes.version);
  }
  return 0;
}
