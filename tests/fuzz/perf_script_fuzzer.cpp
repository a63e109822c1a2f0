#include "base/error.hpp"
#include "formats/import/perf_script.hpp"
#include "tests/fuzz/survive_export.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) try {
  std::string_view text(data, size);
  sprof::is_perf_script(text);
  const auto next_piece = [&] {  // As from a pipe.
    const std::string_view piece = text.substr(0, 100);
    text.remove_prefix(piece.size());
    return piece;
  };
  sprof::survive_export(sprof::read_perf_script(next_piece, {.folded_rate = size % 2 * 99.0}));
  return 0;
} catch (const sprof::Error&) {
  return 0;
}
