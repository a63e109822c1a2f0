#pragma once

#include "runtimes/jit/code_log.hpp"

namespace sprof {

// perf-PID.map: each line is "START SIZE NAME", with the numbers in hexadecimal.
class PerfMapParser : public CodeLogParser {
 public:
  explicit PerfMapParser(CodeLog& log) : log_(log) {}

  void feed(std::string_view bytes, WriteTime time, std::optional<Instant> last_write) override;
  void end_file() override { end_line(); }

 private:
  void end_line();

  CodeLog& log_;
  std::string line_;
  WriteTime time_;
};

}  // namespace sprof
