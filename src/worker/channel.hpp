#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/file_descriptor.hpp"
#include "base/result.hpp"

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

  // The answer to a request: its text, or why it failed. Nothing once the other end has gone.
  void send_reply(const Result<std::string>& reply) const;
  std::optional<Result<std::string>> receive_reply() const;

  bool is_readable_within(std::chrono::milliseconds limit) const {
    return socket_.is_readable_within(limit);
  }
  void hang_up() const;  // The other end hears no more, but can still answer.
  void close() { socket_.close(); }

 private:
  FileDescriptor socket_;
};

}  // namespace sprof
