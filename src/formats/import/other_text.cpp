#include "formats/import/other_text.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/unicode.hpp"

namespace sprof {
namespace {

constexpr std::array<std::string_view, 6> kLegacyPprofStarts = {
    "heap profile:", "--- contention", "--- mutex", "--- threadz", "--- heapz", "--- symbol"};

constexpr const char* kLegacyPprofAdvice =
    "it is a profile in pprof's legacy text; convert it with 'go tool pprof -proto PROGRAM FILE > "
    "FILE.pb.gz'";

bool has_line_starting(std::string_view head, std::string_view start) {
  return head.starts_with(start) || head.find(fmt::format("\n{}", start)) != head.npos;
}

// DTrace indents its frames, and writes each as MODULE`FUNCTION+OFFSET.
bool has_dtrace_frame(std::string_view head) {
  while (!head.empty()) {
    const std::string_view line = take_line(head);
    const size_t indent = line.find_first_not_of(" \t");
    const size_t quote = line.find('`');
    if (indent > 0 && quote != line.npos && quote > indent && line.find(' ', indent) > quote) {
      return true;
    }
  }
  return false;
}

}  // namespace

void refuse_legacy_pprof(std::string_view bytes) {
  const auto starts_it = [&](std::string_view start) { return bytes.starts_with(start); };
  if (std::ranges::any_of(kLegacyPprofStarts, starts_it)) throw Error("{}", kLegacyPprofAdvice);
}

void refuse_other_tools_text(std::string_view text) {
  constexpr size_t kBytesTried = 4096;
  const std::string_view head = without_byte_order_mark(text).substr(0, kBytesTried);
  refuse_legacy_pprof(head);
  const bool is_from_go = head.substr(0, head.find('\n')).find(" profile: total ") != head.npos;
  if (is_from_go) throw Error("{}", kLegacyPprofAdvice);
  if (head.starts_with("heap_v2/")) {
    throw Error("it is jemalloc's heap profile; convert it with 'jeprof --collapsed PROGRAM FILE'");
  }
  if (has_line_starting(head, kPerfReportHeading)) {
    throw Error(
        "it is the output of 'perf report'; name perf.data itself, or the output of 'perf script'");
  }
  if (has_line_starting(head, "@[")) {
    throw Error(
        "it is bpftrace's output; convert it to folded text with FlameGraph's "
        "stackcollapse-bpftrace.pl, and give the rate with --rate");
  }
  if (has_dtrace_frame(head)) {
    throw Error(
        "it is DTrace's output; convert it to folded text with FlameGraph's stackcollapse.pl, and "
        "give the rate with --rate");
  }
}

}  // namespace sprof
