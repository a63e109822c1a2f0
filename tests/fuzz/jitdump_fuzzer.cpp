#include <cstdlib>

#include "runtimes/jit/code_index.hpp"
#include "runtimes/jit/jitdump.hpp"
#include "runtimes/jit/perf_map.hpp"

namespace sprof {
namespace {

template <typename Parser>
void parse(std::string_view bytes, size_t piece_size, CodeLog& log) {
  Parser parser(log);
  const WriteTime seen{Instant(), Instant(std::chrono::hours(1))};
  for (size_t at = 0; at < bytes.size(); at += piece_size) {
    parser.feed(bytes.substr(at, piece_size), seen, {});
  }
  parser.end_file();
}

// The index must agree with a plain search.
void check_index(const CodeLog& log) {
  std::vector<RuntimeAddress> addresses;
  for (const JitCode& code : log.code()) addresses.push_back(code.range.start + 1);
  std::ranges::sort(addresses);
  const CodeIndex index(log, addresses);
  for (const JitCode& code : log.code()) {
    const RuntimeAddress address = code.range.start + 1;
    const JitCode* expected = nullptr;
    for (const JitCode& each : log.code()) {
      if (each.range.contains(address) && each.time.earliest <= code.time.earliest)
        expected = &each;
    }
    Moment moment{code.time.earliest};
    if (index.at(address, moment).current != expected) std::abort();
    const JitLine line = log.line_at(code, address);
    if (line.file != nullptr && line.file->size() > CodeLog::kLongestName) std::abort();
  }
}

// Where a file is cut into pieces must make no difference.
template <typename Parser>
void check_parser(std::string_view bytes) {
  CodeLog whole, pieces;
  parse<Parser>(bytes, bytes.size(), whole);
  parse<Parser>(bytes, bytes.size() % 61 + 1, pieces);
  if (whole.problem() != pieces.problem() ||
      !std::ranges::equal(whole.code(), pieces.code(), {}, &JitCode::range, &JitCode::range)) {
    std::abort();
  }
  check_index(whole);
}

}  // namespace
}  // namespace sprof

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  sprof::check_parser<sprof::JitdumpParser>({data, size});
  sprof::check_parser<sprof::PerfMapParser>({data, size});
  return 0;
}
