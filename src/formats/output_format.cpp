#include "formats/output_format.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace sprof {
namespace {

using Suffixes = std::vector<std::string_view>;

struct OurFormat {
  const char* name;
  Suffixes suffixes;
};

struct ForeignFormats {
  const char* advice;
  Suffixes suffixes;
};

const std::vector<OurFormat> kOurFormats = {
    {"speedscope", {".speedscope.json"}},
    {"json", {".json"}},
    {"html", {".html", ".htm"}},
    {"svg", {".svg"}},
    {"folded", {".folded", ".collapsed"}},
    {"pprof", {".pb.gz", ".pprof"}},
    {"dot", {".dot", ".gv"}},
    {"callgrind", {".callgrind"}},
    {"gmon", {".gmon"}},
};

const std::vector<ForeignFormats> kForeignFormats = {
    {"for a picture, write .svg and convert that",
     {".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif", ".bmp", ".tif", ".tiff", ".pdf", ".ps",
      ".eps", ".svgz"}},
    {"for data, write .json",
     {".csv", ".tsv", ".xls", ".xlsx", ".ods", ".xml", ".yaml", ".yml", ".toml", ".jsonl",
      ".ndjson", ".db", ".sqlite", ".parquet"}},
    {"for a document, write .html",
     {".md", ".rst", ".tex", ".rtf", ".doc", ".docx", ".odt", ".ppt", ".pptx", ".xhtml"}},
    {"write it uncompressed, and compress that",
     {".gz", ".tgz", ".bz2", ".xz", ".zst", ".zip", ".7z", ".tar"}},
    {"for other profilers, write .pb.gz or .folded",
     {".pb", ".prof", ".perf", ".data", ".jfr", ".cpuprofile", ".speedscope", ".trace", ".pftrace",
      ".perfetto", ".profdata", ".afdo", ".info", ".lcov", ".gcov", ".gcda"}},
};

}  // namespace

std::string format_of_output(const std::string& path, const std::vector<std::string>& offered) {
  std::string lower = path;
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto ends_path = [&](std::string_view suffix) { return lower.ends_with(suffix); };
  for (const OurFormat& format : kOurFormats) {
    if (std::ranges::none_of(format.suffixes, ends_path)) continue;
    if (std::ranges::count(offered, format.name) > 0) return format.name;
    throw UsageError("-o {}: this command does not write {}; its formats are {}", path, format.name,
                     fmt::join(offered, ", "));
  }
  for (const ForeignFormats& formats : kForeignFormats) {
    const auto suffix = std::ranges::find_if(formats.suffixes, ends_path);
    if (suffix == formats.suffixes.end()) continue;
    throw UsageError("-o {}: sprof does not write {} files; {}, or choose with --format {}", path,
                     *suffix, formats.advice, fmt::join(offered, "|"));
  }
  return "text";
}

}  // namespace sprof
