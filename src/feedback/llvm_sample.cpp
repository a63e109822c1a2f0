// The text that clang's -fprofile-sample-use reads.
#include <fmt/core.h>

#include "feedback/source_counts.hpp"

namespace sprof {
namespace {

std::string position_text(SourceCounts::Position position) {
  return position.discriminator == 0
             ? std::to_string(position.line_offset)
             : fmt::format("{}.{}", position.line_offset, position.discriminator);
}

void append_body(std::string& text, const SourceCounts& function, size_t depth) {
  for (const auto& [position, line] : function.lines) {
    text.append(depth, ' ') += fmt::format("{}: {}", position_text(position), line.count);
    for (const auto& [name, calls] : line.callees) text += fmt::format(" {}:{}", name, calls);
    text += '\n';
  }
  for (const auto& [call, inlined] : function.inlined) {
    text.append(depth, ' ') +=
        fmt::format("{}: {}:{}\n", position_text(call.first), call.second, inlined.total());
    append_body(text, inlined, depth + 1);
  }
}

}  // namespace

Feedback write_llvm_sample(const FeedbackInput& input) {
  Feedback feedback;
  for (const auto& [name, function] : source_counts(input, Compiler::Clang, feedback.notes)) {
    feedback.bytes += fmt::format("{}:{}:{}\n", name, function.total(), function.entries);
    append_body(feedback.bytes, function, 1);
  }
  return feedback;
}

}  // namespace sprof
