#include "runtimes/jit/growing_file.hpp"

#include <unistd.h>

#include <algorithm>

namespace sprof {

void GrowingFile::open(FileDescriptor file) {
  start_over();
  file_ = std::move(file);
}

void GrowingFile::close() {
  start_over();
  file_.close();
}

void GrowingFile::start_over() {
  parser_->end_file();
  growths_.clear();
  tail_.clear();
  position_ = size_ = 0;
}

bool GrowingFile::has_same_tail() const {
  std::string bytes(tail_.size(), '\0');
  return pread(file_.get(), bytes.data(), bytes.size(), position_ - std::ssize(bytes)) >= 0 &&
         bytes == tail_;
}

void GrowingFile::look() {
  const Instant previous_look = std::exchange(last_look_, now());
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) return;
  is_deleted_ = status.st_nlink == 0;
  const bool was_written = std::exchange(version_, version_of(status)) != version_of(status);
  // The JVM writes its whole map anew each time that it is asked.
  if (status.st_size < size_ || (was_written && !has_same_tail())) start_over();
  if (status.st_size == size_) return;
  size_ = status.st_size;
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - nanoseconds(version_);
  const Instant seen = now();
  growths_.push_back({size_, {previous_look, seen}, std::clamp(seen - age, previous_look, seen)});
}

void GrowingFile::read(size_t& budget) {
  constexpr size_t kPieceSize = 64 << 10;
  constexpr size_t kTailSize = 256;
  std::string piece;
  while (has_backlog() && budget > 0) {
    const Growth growth = growths_.front();
    piece.resize(std::min({static_cast<size_t>(growth.end - position_), budget, kPieceSize}));
    const ssize_t size = pread(file_.get(), piece.data(), piece.size(), position_);
    if (size <= 0) return start_over();
    piece.resize(static_cast<size_t>(size));
    position_ += size;
    budget -= piece.size();
    tail_ += piece.substr(piece.size() - std::min(piece.size(), kTailSize));
    tail_.erase(0, tail_.size() - std::min(tail_.size(), kTailSize));
    const bool is_whole = position_ == growth.end;
    if (is_whole) growths_.pop_front();
    parser_->feed(piece, growth.time, is_whole ? std::optional(growth.last_write) : std::nullopt);
  }
}

}  // namespace sprof
