#pragma once

#include <unordered_map>

#include "base/bytes.hpp"
#include "runtimes/jit/code_log.hpp"

namespace sprof {

// jit-PID.dump, as tools/perf/Documentation/jitdump-specification.txt in Linux describes it.
class JitdumpParser : public CodeLogParser {
 public:
  static constexpr size_t kLargestLineTable = 16 << 20;  // docs/languages.md states it.

  explicit JitdumpParser(CodeLog& log) : log_(log) {}

  void feed(std::string_view bytes, WriteTime time, std::optional<Instant> last_write) override;
  void end_file() override;

 private:
  size_t wanted_size() const;
  void read_header(ByteReader& reader);
  void read_record(ByteReader& reader, WriteTime seen);
  void read_load(ByteReader& reader, WriteTime time);
  void read_move(ByteReader& reader, WriteTime time);
  std::vector<JitLine> lines_of(RuntimeRange code);

  CodeLog& log_;
  std::string record_;   // Its start, up to wanted_size().
  size_t unwanted_ = 0;  // Bytes to pass over before the next record.
  bool has_header_ = false;
  bool is_from_v8_ = false;
  bool counts_cycles_ = false;
  std::optional<Instant> last_stamp_;           // The file may have grown long after that.
  std::string line_table_;                      // For the code that is loaded next.
  std::unordered_map<uint64_t, size_t> loads_;  // From the runtime's index to the log's.
};

}  // namespace sprof
