#pragma once

#include <deque>
#include <memory>

#include "base/file_descriptor.hpp"
#include "runtimes/jit/code_log.hpp"

namespace sprof {

// Hands a parser what another process appends to a file, with the time at which it appeared. Looks
// are quick and reading can lag behind them, so a backlog does not spoil the times.
class GrowingFile {
 public:
  explicit GrowingFile(std::unique_ptr<CodeLogParser> parser) : parser_(std::move(parser)) {}

  void open(FileDescriptor file);  // In place of any earlier one.
  void close();
  bool is_open() const { return static_cast<bool>(file_); }
  bool is_deleted() const { return is_deleted_; }

  void look();
  void read(size_t& budget);  // At most that many bytes of what the looks have seen.
  off_t position() const { return position_; }
  bool has_backlog() const { return !growths_.empty(); }

 private:
  struct Growth {
    off_t end;
    WriteTime time;
    Instant last_write;
  };

  bool has_same_tail() const;
  void start_over();

  std::unique_ptr<CodeLogParser> parser_;
  FileDescriptor file_;
  std::deque<Growth> growths_;
  off_t position_ = 0;
  off_t size_ = 0;
  int64_t version_ = 0;
  std::string tail_;  // The bytes just before `position_`.
  Instant last_look_;
  bool is_deleted_ = false;
};

}  // namespace sprof
