#include "formats/output_format.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace sprof {
namespace {

using Suffixes = std::vector<std::string_view>;

struct OurFormat {
  OutputFormat format;
  const char* name;
  Suffixes suffixes;
};

struct ForeignFormats {
  const char* advice;
  Suffixes suffixes;
};

const std::vector<OurFormat> kOurFormats = {
    {OutputFormat::Text, "text", {}},
    {OutputFormat::Speedscope, "speedscope", {".speedscope.json"}},
    {OutputFormat::Chrome, "chrome", {".trace.json", ".chrome.json"}},
    {OutputFormat::Json, "json", {".json"}},
    {OutputFormat::Html, "html", {".html", ".htm"}},
    {OutputFormat::Svg, "svg", {".svg"}},
    {OutputFormat::Folded, "folded", {".folded", ".collapsed"}},
    {OutputFormat::Pprof, "pprof", {".pb.gz", ".pprof"}},
    {OutputFormat::Dot, "dot", {".dot", ".gv"}},
    {OutputFormat::Callgrind, "callgrind", {".callgrind"}},
    {OutputFormat::Gmon, "gmon", {".gmon"}},
    {OutputFormat::LlvmSample, "llvm-sample", {}},
    {OutputFormat::GccAfdo, "gcc-afdo", {}},
    {OutputFormat::SymbolOrder, "symbol-order", {}},
    {OutputFormat::Bolt, "bolt", {".fdata"}},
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
    {"for a compiler, say which with --format llvm-sample or gcc-afdo",
     {".prof", ".profdata", ".afdo"}},
    {"for other profilers, write .pb.gz or .folded",
     {".pb", ".perf", ".data", ".jfr", ".cpuprofile", ".speedscope", ".trace", ".pftrace",
      ".perfetto", ".info", ".lcov", ".gcov", ".gcda"}},
};

}  // namespace

const char* name_of(OutputFormat format) {
  return std::ranges::find(kOurFormats, format, &OurFormat::format)->name;
}

std::vector<std::string> names_of(std::span<const OutputFormat> formats) {
  std::vector<std::string> names;
  for (const OutputFormat format : formats) names.emplace_back(name_of(format));
  return names;
}

OutputFormat format_of_output(const std::string& path, std::span<const OutputFormat> offered) {
  std::string lower = path;
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  const auto ends_path = [&](std::string_view suffix) { return lower.ends_with(suffix); };
  for (const OurFormat& format : kOurFormats) {
    if (std::ranges::none_of(format.suffixes, ends_path)) continue;
    if (std::ranges::count(offered, format.format) > 0) return format.format;
    throw UsageError("-o {}: this command does not write {}; its formats are {}", path, format.name,
                     fmt::join(names_of(offered), ", "));
  }
  for (const ForeignFormats& formats : kForeignFormats) {
    const auto suffix = std::ranges::find_if(formats.suffixes, ends_path);
    if (suffix == formats.suffixes.end()) continue;
    throw UsageError("-o {}: sprof does not write {} files; {}, or choose with --format {}", path,
                     *suffix, formats.advice, fmt::join(names_of(offered), "|"));
  }
  return OutputFormat::Text;
}

}  // namespace sprof
