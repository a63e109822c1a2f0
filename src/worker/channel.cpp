#include "worker/channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"

namespace sprof {

std::pair<Channel, Channel> Channel::pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("cannot create a socket: {}", errno_text(errno));
  }
  return {Channel(FileDescriptor(ends[0])), Channel(FileDescriptor(ends[1]))};
}

void Channel::send(std::string_view message) const {
  ::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Channel::receive() const {
  std::array<char, 8192> message;
  const auto take = [&] {
    return TEMP_FAILURE_RETRY(recv(socket_.get(), message.data(), message.size(), 0));
  };
  ssize_t size = take();
  // A peer that closes without reading everything causes one error, ahead of its last messages.
  if (size < 0 && errno == ECONNRESET) size = take();
  if (size <= 0) return std::nullopt;
  return std::string(message.data(), static_cast<size_t>(size));
}

void Channel::send_reply(const Result<std::string>& reply) const {
  send(reply ? '+' + *reply : '-' + reply.reason());
}

std::optional<Result<std::string>> Channel::receive_reply() const {
  const std::optional<std::string> message = receive();
  if (!message) return std::nullopt;
  if (message->front() != '+') return Result<std::string>(Failure(message->substr(1)));
  return Result<std::string>(message->substr(1));
}

void Channel::hang_up() const {
  shutdown(socket_.get(), SHUT_WR);
}

}  // namespace sprof
