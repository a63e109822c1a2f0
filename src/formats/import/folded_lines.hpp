#pragma once

#include <functional>
#include <optional>
#include <string_view>

// The syntax of folded text: line endings, comments, and the numbers at the end of a line.
namespace sprof {

struct FoldedLine {
  size_t number = 0;
  std::string_view stack;
  long double weight = 0;  // Extended precision holds every 64-bit integer.

  // The same without its last word, if that is a number too.
  std::optional<FoldedLine> without_last_number() const;
};

// Gives each line that holds a stack, and is an Error at one that is neither that nor a comment.
// It cannot tell "#main;f 5", a stack that was commented out, from one whose root starts with '#'.
void for_each_folded_line(std::string_view text,
                          const std::function<void(const FoldedLine&)>& take);

}  // namespace sprof
