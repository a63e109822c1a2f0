#include "tracer/transparency/transfer.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "arch/x86/syscalls.hpp"
#include "tracer/access.hpp"
#include "tracer/transparency/target_file.hpp"

namespace sprof {
namespace {

constexpr uint64_t kLargestTransfer = 0x7ffff000;  // The kernel's own cap on one call.

enum class Buffers { Plain, Vector, Message };

struct TransferCall {
  std::string_view name;
  bool is_sending;
  Buffers buffers;
  int flags_argument;
};

constexpr std::array kTransferCalls = std::to_array<TransferCall>({
    {"write", true, Buffers::Plain, -1},
    {"writev", true, Buffers::Vector, -1},
    {"sendto", true, Buffers::Plain, 3},
    {"sendmsg", true, Buffers::Message, 2},
    {"read", false, Buffers::Plain, -1},
    {"pread64", false, Buffers::Plain, -1},
    {"readv", false, Buffers::Vector, -1},
    {"recvfrom", false, Buffers::Plain, 3},
    {"recvmsg", false, Buffers::Message, 2},
});

struct Piece {
  uint64_t address = 0;
  uint64_t size = 0;  // Zero when nothing is left.
};

Piece rest_of(Piece whole, uint64_t done) {
  return done < whole.size ? Piece{whole.address + done, whole.size - done} : Piece{};
}

Piece next_piece(const Thread& thread, const DecodedCall& call, Buffers buffers, uint64_t done) {
  Piece array{call.arguments[1], call.arguments[2]};
  if (buffers == Buffers::Plain) return rest_of(array, done);
  const unsigned word = word_size(thread.process->abi);
  const auto pair_at = [&](uint64_t base, uint64_t index) {
    const RuntimeAddress pair(base + index * 2 * word);
    return Piece{thread.memory().read_word(pair, word).value_or(0),
                 thread.memory().read_word(pair + word, word).value_or(0)};
  };
  if (buffers == Buffers::Message) array = pair_at(call.arguments[1], 1);
  for (uint64_t index = 0; index < std::min<uint64_t>(array.size, IOV_MAX); ++index) {
    const Piece element = pair_at(array.address, index);
    if (done < element.size) return rest_of(element, done);
    done -= element.size;
  }
  return {};
}

BlockingCall continuation(Registers registers, std::string_view name,
                          std::initializer_list<uint64_t> arguments) {
  registers.set_call_number(syscall_number(registers.abi(), name));
  unsigned index = 0;
  for (const uint64_t argument : arguments) registers.set_call_argument(index++, argument);
  return {.restart = registers, .is_transfer = true};
}

// A continuation would take an error that the program's next call must get.
std::optional<BlockingCall> on_socket(BlockingCall rest, const TargetFile& file, bool is_sending) {
  if (!file.is_socket()) return rest;
  const SocketFacts socket = file.socket();
  if (socket.has_error || (is_sending && socket.is_hung_up)) return std::nullopt;
  rest.is_on_socket = true;
  rest.timeout = is_sending ? socket.send_timeout : socket.receive_timeout;
  return rest;
}

// Descriptors and the like would be dropped by a continuation that is a plain receive.
bool accepts_control_data(const Thread& thread, const DecodedCall& call) {
  const unsigned word = word_size(thread.process->abi);
  return call.name == "recvmsg" &&
         thread.memory().read_word(RuntimeAddress(call.arguments[1] + 4 * word), word) != 0U;
}

bool waits_for_room(const TargetFile& file) {
  return (file.is_pipe() || file.is_socket() || file.is_terminal()) && file.is_blocking();
}

// The program's own call again, for one piece. A seccomp filter may know no other.
std::optional<Registers> same_call_for(Piece piece, const Thread& thread, Registers registers,
                                       DecodedCall call, const TransferCall& kind) {
  RuntimeAddress scratch = registers.sp() - kRedZone;
  bool has_failed = false;
  const auto push = [&](std::span<const uint64_t> words) {
    scratch = scratch - words.size() * word_size(registers.abi());
    has_failed |= !thread.memory().write_words(scratch, words, word_size(registers.abi()));
    return scratch.value;
  };
  auto& arguments = call.arguments;
  if (kind.buffers != Buffers::Plain) piece = {push(std::array{piece.address, piece.size}), 1};
  if (kind.buffers == Buffers::Message) {
    arguments[1] = push(std::array<uint64_t, 7>{0, 0, piece.address, piece.size});
  } else {
    arguments[1] = piece.address;
    arguments[2] = piece.size;
  }
  if (kind.is_sending && kind.flags_argument >= 0) {
    arguments[static_cast<size_t>(kind.flags_argument)] |= MSG_NOSIGNAL;
  }
  if (call.is_wrapped) {
    registers.set_call_argument(1, push(arguments));
  } else {
    for (unsigned index = 1; index <= 3; ++index) {
      registers.set_call_argument(index, arguments[index]);
    }
  }
  return has_failed ? std::nullopt : std::optional(registers);
}

std::optional<BlockingCall> plainest_call_for(Piece piece, uint64_t flags, const TargetFile& file,
                                              const Registers& registers, const DecodedCall& call,
                                              bool is_sending) {
  const uint64_t descriptor = call.arguments[0];
  if (is_sending && file.is_known_socket() && file.is_blocking()) {
    // After a partial send, a peer that has gone raises no SIGPIPE.
    auto rest = continuation(registers, "sendto",
                             {descriptor, piece.address, piece.size, flags | MSG_NOSIGNAL, 0, 0});
    rest.is_quiet_send = true;
    return on_socket(rest, file, true);
  }
  if (file.is_endless_device() || (is_sending && waits_for_room(file))) {
    return continuation(registers, is_sending ? "write" : "read",
                        {descriptor, piece.address, piece.size});
  }
  if (is_sending || (flags & MSG_WAITALL) == 0 || !file.is_socket() || !file.socket().is_stream ||
      !file.is_blocking()) {
    return std::nullopt;
  }
  return on_socket(
      continuation(registers, "recvfrom", {descriptor, piece.address, piece.size, flags, 0, 0}),
      file, false);
}

std::optional<BlockingCall> continue_buffers(const Thread& thread, const Registers& registers,
                                             const DecodedCall& call, const TransferCall& kind,
                                             FileInquiry& inquiry) {
  const auto done = static_cast<uint64_t>(registers.call_result());
  Piece piece = next_piece(thread, call, kind.buffers, done);
  piece.size = std::min(piece.size, kLargestTransfer - done);
  const uint64_t flags =
      kind.flags_argument < 0 ? 0 : call.arguments[static_cast<size_t>(kind.flags_argument)];
  if (piece.size == 0 || (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ZEROCOPY)) != 0 ||
      (kind.flags_argument >= 0 && !kind.is_sending && (flags & MSG_WAITALL) == 0) ||
      accepts_control_data(thread, call)) {
    return std::nullopt;
  }
  const TargetFile file(thread, call.arguments[0], inquiry);
  auto rest = plainest_call_for(piece, flags, file, registers, call, kind.is_sending);
  const long number = rest ? rest->restart.call_number() : registers.call_number();
  if (number == registers.call_number() ||
      Access::of(thread).filters_allow(syscall_name(registers.abi(), number))) {
    return rest;
  }
  const auto same = same_call_for(piece, thread, registers, call, kind);
  if (!same) return std::nullopt;
  rest->restart = *same;
  if (kind.flags_argument < 0) rest->adds_sigpipe = std::exchange(rest->is_quiet_send, false);
  return rest;
}

}  // namespace

std::optional<BlockingCall> find_unfinished_transfer(const Thread& thread,
                                                     const Registers& registers,
                                                     const DecodedCall& call,
                                                     FileInquiry& inquiry) {
  const auto done = static_cast<uint64_t>(registers.call_result());
  const auto& arguments = call.arguments;
  if (call.name == "getrandom") {
    const Piece rest = rest_of({arguments[0], std::min(arguments[1], kLargestTransfer)}, done);
    if (rest.size == 0) return std::nullopt;
    return continuation(registers, call.name, {rest.address, rest.size});
  }
  if (call.name.starts_with("sendfile")) {
    // The kernel has already advanced the offset. Into a pipe, a short count is normal.
    const Piece rest = rest_of({0, std::min(arguments[3], kLargestTransfer)}, done);
    if (rest.size == 0) return std::nullopt;
    const TargetFile output(thread, arguments[0], inquiry);
    if (output.is_pipe() || !output.is_blocking()) return std::nullopt;
    auto more =
        continuation(registers, call.name, {arguments[0], arguments[1], arguments[2], rest.size});
    more.adds_sigpipe = output.is_socket();
    return on_socket(more, output, true);
  }
  for (const TransferCall& kind : kTransferCalls) {
    if (kind.name == call.name) return continue_buffers(thread, registers, call, kind, inquiry);
  }
  return std::nullopt;
}

std::optional<ino_t> inode_in_transfer(const Thread& thread, const Registers& registers) {
  const DecodedCall call = decode_call(registers, thread.memory());
  const bool is_transfer =
      call.name.starts_with("sendfile") ||
      std::any_of(kTransferCalls.begin(), kTransferCalls.end(),
                  [&](const TransferCall& kind) { return kind.name == call.name; });
  return is_transfer ? inode_of(thread, call.arguments[0]) : std::nullopt;
}

}  // namespace sprof
