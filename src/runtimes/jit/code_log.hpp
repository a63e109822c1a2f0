#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/address.hpp"
#include "os/event_loop.hpp"

namespace sprof {

// When something was written, as nearly as is known.
struct WriteTime {
  Instant earliest;
  Instant latest;
};

struct JitLine {
  uint32_t offset = 0;  // In the code. The line holds until the next one's.
  uint32_t number = 0;
  const std::string* file = nullptr;  // Null for the file that the code's name gives.
};

// One compiled copy of a function, at one address.
struct JitCode {
  RuntimeRange range;
  WriteTime time;
  const std::string* name = nullptr;  // Null where code has moved away.
  uint32_t first_line = 0;
  uint32_t line_count = 0;
};

// What one file says of a process's generated code, in order of time.
class CodeLog {
 public:
  // docs/languages.md states these.
  static constexpr size_t kMostCode = 2'000'000;
  static constexpr size_t kMostLines = 8'000'000;
  static constexpr size_t kMostNameBytes = 128 << 20;
  static constexpr size_t kLongestName = 4096;

  CodeLog() = default;
  CodeLog(const CodeLog&) = delete;  // Its code points into it.
  CodeLog& operator=(const CodeLog&) = delete;

  const std::string* intern(std::string_view name);
  void add(JitCode code);
  void add_lines(JitCode& code, std::vector<JitLine> lines);

  // Nothing more can be read, so any address may have had other code from `time` on.
  void break_off(Instant time, std::string cause);
  void skip_entry() { ++skipped_entries_; }

  const std::vector<JitCode>& code() const { return code_; }
  JitLine line_at(const JitCode& code, RuntimeAddress address) const;  // Blank if not known.
  std::optional<Instant> broken_off_at() const { return broken_off_at_; }
  std::optional<std::string> problem() const;

 private:
  std::vector<JitCode> code_;
  std::vector<JitLine> lines_;
  std::unordered_set<std::string> names_;
  size_t name_bytes_ = 0;
  size_t skipped_entries_ = 0;
  bool lacks_lines_ = false;
  std::optional<Instant> broken_off_at_;
  std::string cause_;
};

// Fills a log from a file that comes in pieces, cut anywhere.
class CodeLogParser {
 public:
  virtual ~CodeLogParser() = default;

  // `last_write` says when the last of these bytes was written, if a write ended with it.
  virtual void feed(std::string_view bytes, WriteTime time, std::optional<Instant> last_write) = 0;
  virtual void end_file() = 0;  // Any further bytes are those of a new one.
};

}  // namespace sprof
