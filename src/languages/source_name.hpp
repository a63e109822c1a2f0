#pragma once

#include <string>
#include <string_view>

namespace sprof {

enum class Language { Other, Fortran, Rust };

// A function's name as its programmer wrote it.
struct SourceName {
  // `name` is the demangled `symbol`. `from_debug_data` is the source name, if it took debug data
  // to find it, and else empty.
  static SourceName of(std::string_view name, std::string_view symbol,
                       std::string_view from_debug_data = {});

  // Fortran may be written in any case and without its module; Rust with all of its type
  // arguments, with short ones, or with none.
  bool matches(const std::string& glob) const;

  std::string text;
  Language language = Language::Other;
};

}  // namespace sprof
