#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/file_descriptor.hpp"

namespace sprof {

// One end of a local socket that carries short messages whole.
class Channel {
 public:
  Channel() = default;
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}
  static std::pair<Channel, Channel> pair();

  int descriptor() const { return socket_.get(); }
  void send(std::string_view message) const;
  std::optional<std::string> receive() const;  // Nothing once the other end has gone.
  bool is_readable_within(int milliseconds) const;
  void hang_up() const;  // The other end hears no more, but can still answer.
  void close() { socket_.close(); }

 private:
  FileDescriptor socket_;
};

}  // namespace sprof
