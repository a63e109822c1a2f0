#include "report/text/text_style.hpp"

#include <fmt/core.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>

#include "base/unicode.hpp"

namespace sprof {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool locale_is_utf8() {
  const locale_t locale = newlocale(LC_CTYPE_MASK, "", nullptr);
  if (locale == nullptr) return false;
  const bool is_utf8 = std::string_view(nl_langinfo_l(CODESET, locale)) == "UTF-8";
  freelocale(locale);
  return is_utf8;
}

const char* escape_code(Tone tone) {
  switch (tone) {
    case Tone::Plain: break;
    case Tone::Strong: return "1";
    case Tone::Faint: return "2";
    case Tone::Hot: return "31";
    case Tone::Good: return "32";
    case Tone::Warm:
    case Tone::Warning: return "33";
  }
  return "0";
}

}  // namespace

std::string TextStyle::paint(Tone tone, std::string_view text) const {
  if (!colour || tone == Tone::Plain || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", escape_code(tone), text);
}

std::string TextStyle::elide(std::string_view text, size_t columns) const {
  if (display_width(text) <= columns) return std::string(text);
  const std::string_view mark = unicode ? "…" : "..";
  if (columns <= 2) return std::string(first_columns(text, columns));
  const size_t kept = columns - display_width(mark);
  return fmt::format("{}{}{}", first_columns(text, kept - kept / 2), mark,
                     last_columns(text, kept / 2));
}

std::string TextStyle::paragraph(std::string_view text, Tone tone, size_t hanging) const {
  const std::string shown = displayable(text);
  if (width <= hanging + 2) return paint(tone, shown) + '\n';
  std::string result;
  size_t indent = 0;
  for (std::string_view rest = shown; !rest.empty(); indent = hanging) {
    std::string_view line = first_columns(rest, width - indent);
    if (line.size() < rest.size()) {
      const size_t space = rest.rfind(' ', line.size());
      if (space != std::string_view::npos && space > 0) line = line.substr(0, space);
    }
    result += std::string(indent, ' ') + paint(tone, line) + '\n';
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', line.size()), rest.size()));
  }
  return result;
}

TextStyle text_style_for(int descriptor) {
  if (isatty(descriptor) == 0) return {};
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  return {.width = size.ws_col != 0 ? size.ws_col : size_t{80},
          .colour = environment("NO_COLOR").empty() && environment("TERM") != "dumb",
          .unicode = locale_is_utf8()};
}

Tone tone_of_share(double fraction) {
  if (fraction >= 0.2) return Tone::Hot;
  if (fraction >= 0.05) return Tone::Warm;
  return fraction > 0 ? Tone::Plain : Tone::Faint;
}

}  // namespace sprof
