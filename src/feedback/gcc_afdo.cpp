// The file that gcc's -fauto-profile reads, in its version 2.
#include <utility>

#include "base/bytes.hpp"
#include "feedback/source_counts.hpp"

namespace sprof {
namespace {

class AfdoWriter {
 public:
  std::string write(const std::map<std::string, SourceCounts>& functions) {
    add_section(kFunctionsTag, functions.size());
    for (const auto& [name, function] : functions) {
      add_counter(function.entries);
      add_function(name, function);
    }
    add_section(kModulesTag, 0);
    const std::string rest = std::exchange(out_, {}).take();

    for (const uint32_t word : {kMagic, kVersion, 0U}) add_word(word);
    add_section(kNamesTag, names_.size());
    for (const std::string& name : names_) {
      add_word(name.size() + 1);
      out_.append({name.c_str(), name.size() + 1});
    }
    return out_.take() + rest;
  }

 private:
  static constexpr uint32_t kMagic = 0x67636461;
  static constexpr uint32_t kVersion = 2;
  static constexpr uint32_t kNamesTag = 0xaa000000;
  static constexpr uint32_t kFunctionsTag = 0xac000000;
  static constexpr uint32_t kModulesTag = 0xae000000;
  static constexpr uint32_t kIndirectCallHistogram = 7;

  void add_word(uint64_t value) { out_.write(static_cast<uint32_t>(value)); }
  void add_counter(uint64_t value) { out_.write(value); }
  void add_position(SourceCounts::Position position) {
    add_word(position.line_offset << 16 | (position.discriminator & 0xffff));
  }

  // The length in between is one that gcc skips.
  void add_section(uint32_t tag, size_t entries) {
    add_word(tag);
    add_word(0);
    add_word(entries);
  }

  size_t index_of(const std::string& name) {
    const auto [entry, is_new] = indexes_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  void add_function(const std::string& name, const SourceCounts& function) {
    add_word(index_of(name));
    add_word(function.lines.size());
    add_word(function.inlined.size());
    for (const auto& [position, line] : function.lines) {
      add_position(position);
      add_word(line.callees.size());
      add_counter(line.count);
      for (const auto& [callee, calls] : line.callees) {
        add_word(kIndirectCallHistogram);
        add_counter(index_of(callee));
        add_counter(calls);
      }
    }
    for (const auto& [call, inlined] : function.inlined) {
      add_position(call.first);
      add_function(call.second, inlined);
    }
  }

  ByteWriter out_;
  std::vector<std::string> names_ = {""};  // gcc crashes on a name with the index zero.
  std::map<std::string, size_t> indexes_;
};

}  // namespace

Feedback write_gcc_afdo(const FeedbackInput& input) {
  Feedback feedback;
  feedback.bytes = AfdoWriter().write(source_counts(input, Compiler::Gcc, feedback.notes));
  return feedback;
}

}  // namespace sprof
