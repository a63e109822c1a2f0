#pragma once

#include <string>
#include <string_view>

namespace sprof {

enum class Tone { Plain, Strong, Faint, Hot, Warm, Good, Warning };

// What the reader's terminal can show. The default suits a file or a pipe.
struct TextStyle {
  size_t width = 0;  // Zero when lines may be any length.
  bool colour = false;
  bool unicode = false;

  std::string paint(Tone tone, std::string_view text) const;

  // Displayable text cut to `columns`, from the middle: names differ at both ends.
  std::string elide(std::string_view text, size_t columns) const;

  // Prose broken at spaces to fit, ending in a newline. Later lines are indented by `hanging`.
  std::string paragraph(std::string_view text, Tone tone = Tone::Plain, size_t hanging = 0) const;
};

// A terminal has a width, and colour unless NO_COLOR is set.
TextStyle text_style_for(int descriptor);

Tone tone_of_share(double fraction);

}  // namespace sprof
