#include "tracer/transparency/target_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <tuple>

#include "os/procfs.hpp"
#include "tracer/inject/remote_calls.hpp"

namespace sprof {

namespace {

std::optional<std::chrono::nanoseconds> socket_timeout(uint64_t seconds, uint64_t microseconds) {
  constexpr uint64_t kAsGoodAsForever = 1'000'000'000;
  if ((seconds | microseconds) == 0 || seconds > kAsGoodAsForever) return std::nullopt;
  return std::chrono::seconds(seconds) + std::chrono::microseconds(microseconds);
}

// By poll, since reading SO_ERROR would clear it.
SocketFacts with_state(SocketFacts facts, const pollfd& state) {
  facts.has_error = (state.revents & POLLERR) != 0;
  facts.is_hung_up = (state.revents & POLLHUP) != 0;
  return facts;
}

std::optional<SocketFacts> ask_about_socket(RemoteCalls& calls, const Thread& thread,
                                            int descriptor) {
  const unsigned word = word_size(thread.process->abi);
  bool has_failed = false;
  const auto option = [&](uint64_t name, uint32_t size) {
    const auto length = calls.push(bytes_of(size));
    const auto value = calls.push(std::array<uint8_t, 16>{});
    has_failed |= !length || !value ||
                  calls.call("getsockopt", {uint64_t(descriptor), SOL_SOCKET, name, value->value,
                                            length->value}) != 0;
    const RuntimeAddress at = value.value_or(RuntimeAddress());
    return std::pair(thread.memory().read_word(at, word).value_or(0),
                     thread.memory().read_word(at + word, word).value_or(0));
  };
  SocketFacts facts{.is_stream = option(SO_TYPE, sizeof(int)).first == SOCK_STREAM};
  facts.receive_timeout = std::apply(socket_timeout, option(SO_RCVTIMEO, 2 * word));
  facts.send_timeout = std::apply(socket_timeout, option(SO_SNDTIMEO, 2 * word));
  pollfd state{.fd = descriptor};
  const auto polled = calls.push(bytes_of(state));
  if (has_failed || !polled || calls.call("poll", {polled->value, 1, 0}) < 0 ||
      !thread.memory().read(*polled, bytes_of(state))) {
    return std::nullopt;
  }
  return with_state(facts, state);
}

// A plain stat would flush a file on NFS, and ask a FUSE daemon that we may be holding stopped.
bool stat_descriptor(const Thread& thread, int descriptor, struct statx& status) {
  return statx(AT_FDCWD, proc_path(thread.tid, fmt::format("fd/{}", descriptor)).c_str(),
               AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) == 0;
}

bool failed_for_being_closed(const Thread& thread) {
  return errno == ENOENT && access(proc_path(thread.tid, "fd").c_str(), X_OK) == 0;
}

}  // namespace

std::optional<FileFacts> ask_thread_about_file(RemoteCalls& calls, const Thread& thread,
                                               int descriptor) {
  struct statx status {};  // Alone among its kin, it is the same for both ABIs.
  const auto path = calls.push(std::array<uint8_t, 1>{});
  const auto result = calls.push(bytes_of(status));
  const int64_t flags = calls.call("fcntl", {uint64_t(descriptor), F_GETFL});
  if (flags == -EBADF) return FileFacts{};
  if (!path || !result || flags < 0 ||
      calls.call("statx", {uint64_t(descriptor), path->value, AT_EMPTY_PATH | AT_STATX_DONT_SYNC,
                           STATX_TYPE, result->value}) != 0 ||
      !thread.memory().read(*result, bytes_of(status))) {
    return std::nullopt;
  }
  FileFacts facts{status.stx_mode, makedev(status.stx_rdev_major, status.stx_rdev_minor),
                  (flags & O_NONBLOCK) == 0};
  if (!S_ISSOCK(facts.type)) return facts;
  const auto socket = ask_about_socket(calls, thread, descriptor);
  if (!socket) return std::nullopt;
  facts.socket = *socket;
  return facts;
}

std::optional<ino_t> inode_of(const Thread& thread, uint64_t descriptor) {
  struct statx status {};
  if (stat_descriptor(thread, static_cast<int>(descriptor), status)) return status.stx_ino;
  return failed_for_being_closed(thread) ? std::optional<ino_t>(0) : std::nullopt;
}

TargetFile::TargetFile(const Thread& thread, uint64_t descriptor, FileInquiry& inquiry)
    : thread_(thread), descriptor_(static_cast<int>(descriptor)), inquiry_(inquiry) {
  struct statx status {};
  if (inquiry.answer) {
    type_ = inquiry.answer->type;
    device_ = inquiry.answer->device;
  } else if (stat_descriptor(thread, descriptor_, status)) {
    type_ = status.stx_mode;
    device_ = makedev(status.stx_rdev_major, status.stx_rdev_minor);
  } else if (!failed_for_being_closed(thread)) {
    type_ = S_IFSOCK;
    is_hidden_ = true;
    inquiry.unanswered = descriptor_;
  }
}

bool TargetFile::is_terminal() const {
  const unsigned kind = major(device_);
  return S_ISCHR(type_) &&
         (kind == TTY_MAJOR || kind == TTYAUX_MAJOR || kind == UNIX98_PTY_SLAVE_MAJOR);
}

bool TargetFile::is_endless_device() const {
  constexpr unsigned kZero = 5, kFull = 7, kRandom = 8, kUrandom = 9;
  const unsigned device = minor(device_);
  return S_ISCHR(type_) && major(device_) == MEM_MAJOR &&
         (device == kZero || device == kFull || device == kRandom || device == kUrandom);
}

bool TargetFile::is_blocking() const {
  if (inquiry_.answer) return inquiry_.answer->is_blocking;
  const auto info = read_file(proc_path(thread_.tid, fmt::format("fdinfo/{}", descriptor_)));
  unsigned flags = 0;
  if (!info || std::sscanf(info->c_str(), "pos: %*s flags: %o", &flags) != 1) {
    inquiry_.unanswered = descriptor_;
  }
  return (flags & O_NONBLOCK) == 0;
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

SocketFacts TargetFile::socket() const {
  if (inquiry_.answer) return inquiry_.answer->socket;
  const FileDescriptor socket = borrow();
  const auto read_option = [&](int option, auto& value) {
    socklen_t size = sizeof value;
    return getsockopt(socket.get(), SOL_SOCKET, option, &value, &size) == 0;
  };
  const auto timeout = [](timeval time) {
    return socket_timeout(uint64_t(time.tv_sec), uint64_t(time.tv_usec));
  };
  int type = 0;
  timeval receiving{};
  timeval sending{};
  pollfd state{.fd = socket.get()};
  if (!read_option(SO_TYPE, type) || !read_option(SO_RCVTIMEO, receiving) ||
      !read_option(SO_SNDTIMEO, sending) || poll(&state, 1, 0) < 0) {
    inquiry_.unanswered = descriptor_;
    return {};
  }
  return with_state({.is_stream = type == SOCK_STREAM,
                     .receive_timeout = timeout(receiving),
                     .send_timeout = timeout(sending)},
                    state);
}

}  // namespace sprof
