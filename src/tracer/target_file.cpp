#include "tracer/target_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <unistd.h>

#include "tracer/procfs.hpp"

namespace sprof {

TargetFile::TargetFile(const Thread& thread, uint64_t descriptor)
    : thread_(thread), descriptor_(static_cast<int>(descriptor)) {
  stat(proc_path(thread.tid, fmt::format("fd/{}", descriptor_)).c_str(), &status_);
}

bool TargetFile::is_terminal() const {
  const unsigned kind = major(status_.st_rdev);
  return S_ISCHR(status_.st_mode) &&
         (kind == TTY_MAJOR || kind == TTYAUX_MAJOR || kind == UNIX98_PTY_SLAVE_MAJOR);
}

bool TargetFile::is_endless_device() const {
  constexpr unsigned kZero = 5, kFull = 7, kRandom = 8, kUrandom = 9;
  const unsigned device = minor(status_.st_rdev);
  return S_ISCHR(status_.st_mode) && major(status_.st_rdev) == MEM_MAJOR &&
         (device == kZero || device == kFull || device == kRandom || device == kUrandom);
}

bool TargetFile::is_blocking() const {
  const auto info = read_file(proc_path(thread_.tid, fmt::format("fdinfo/{}", descriptor_)));
  unsigned flags = 0;
  return info && std::sscanf(info->c_str(), "pos: %*s flags: %o", &flags) == 1 &&
         (flags & O_NONBLOCK) == 0;
}

bool TargetFile::is_stream_socket() const {
  int type = 0;
  return is_socket() && read_socket_option(SO_TYPE, bytes_of(type)) && type == SOCK_STREAM;
}

std::optional<nanoseconds> TargetFile::socket_timeout(bool for_sending) const {
  timeval timeout{};
  if (!is_socket() ||
      !read_socket_option(for_sending ? SO_SNDTIMEO : SO_RCVTIMEO, bytes_of(timeout)) ||
      !timerisset(&timeout)) {
    return std::nullopt;
  }
  return std::chrono::seconds(timeout.tv_sec) + std::chrono::microseconds(timeout.tv_usec);
}

// A socket cannot be opened through /proc, but a tracer may borrow the descriptor.
FileDescriptor TargetFile::borrow() const {
  constexpr int kThreadHandle = O_EXCL;  // Since Linux 6.9; works after the leader's exit too.
  FileDescriptor owner(static_cast<int>(syscall(SYS_pidfd_open, thread_.tid, kThreadHandle)));
  if (!owner) {
    owner = FileDescriptor(static_cast<int>(syscall(SYS_pidfd_open, thread_.process->pid, 0)));
  }
  return FileDescriptor(static_cast<int>(syscall(SYS_pidfd_getfd, owner.get(), descriptor_, 0)));
}

bool TargetFile::read_socket_option(int option, std::span<uint8_t> value) const {
  auto size = static_cast<socklen_t>(value.size());
  return getsockopt(borrow().get(), SOL_SOCKET, option, value.data(), &size) == 0;
}

// Reading SO_ERROR would clear it.
bool TargetFile::has_socket_error() const {
  const FileDescriptor socket = borrow();
  pollfd state{.fd = socket.get()};
  return poll(&state, 1, 0) == 1 && (state.revents & POLLERR) != 0;
}

}  // namespace sprof
