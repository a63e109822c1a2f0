#pragma once

#include <span>
#include <string>
#include <vector>

namespace sprof {

enum class OutputFormat {
  Text,
  Json,
  Folded,
  Html,
  Svg,
  Pprof,
  Gmon,
  Callgrind,
  Speedscope,
  Chrome,
  Dot,
  LlvmSample,
  GccAfdo,
  SymbolOrder,
  Bolt,
};

inline bool is_binary(OutputFormat format) {
  return format == OutputFormat::Pprof || format == OutputFormat::Gmon ||
         format == OutputFormat::GccAfdo;
}

// As --format spells them.
const char* name_of(OutputFormat format);
std::vector<std::string> names_of(std::span<const OutputFormat> formats);

// The format that a file's suffix asks for, else text. A UsageError if that format is not among
// those `offered`, since text under such a name would open in nothing.
OutputFormat format_of_output(const std::string& path, std::span<const OutputFormat> offered);

}  // namespace sprof
