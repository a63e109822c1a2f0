#include "tracer/transfer.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <climits>

#include "arch/x86/syscalls.hpp"
#include "tracer/target_file.hpp"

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
  if (file.has_socket_error()) return std::nullopt;
  rest.is_on_socket = true;
  rest.timeout = file.socket_timeout(is_sending);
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

std::optional<BlockingCall> continue_buffers(const Thread& thread, const Registers& registers,
                                             const DecodedCall& call, const TransferCall& kind) {
  const auto done = static_cast<uint64_t>(registers.call_result());
  Piece piece = next_piece(thread, call, kind.buffers, done);
  piece.size = std::min(piece.size, kLargestTransfer - done);
  const uint64_t flags =
      kind.flags_argument < 0 ? 0 : call.arguments[static_cast<size_t>(kind.flags_argument)];
  if (piece.size == 0 || (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ZEROCOPY)) != 0) {
    return std::nullopt;
  }
  const uint64_t descriptor = call.arguments[0];
  const TargetFile file(thread, descriptor);
  if (kind.is_sending && file.is_socket() && file.is_blocking()) {
    // After a partial send, a peer that has gone raises no SIGPIPE.
    return on_socket(
        continuation(registers, "sendto",
                     {descriptor, piece.address, piece.size, flags | MSG_NOSIGNAL, 0, 0}),
        file, true);
  }
  if (file.is_endless_device() || (kind.is_sending && waits_for_room(file))) {
    return continuation(registers, kind.is_sending ? "write" : "read",
                        {descriptor, piece.address, piece.size});
  }
  if (kind.is_sending || (flags & MSG_WAITALL) == 0 || accepts_control_data(thread, call) ||
      !file.is_stream_socket() || !file.is_blocking()) {
    return std::nullopt;
  }
  return on_socket(
      continuation(registers, "recvfrom", {descriptor, piece.address, piece.size, flags, 0, 0}),
      file, false);
}

}  // namespace

std::optional<BlockingCall> find_unfinished_transfer(const Thread& thread,
                                                     const Registers& registers,
                                                     const DecodedCall& call) {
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
    const TargetFile output(thread, arguments[0]);
    if (rest.size == 0 || output.is_pipe() || !output.is_blocking()) return std::nullopt;
    return on_socket(
        continuation(registers, call.name, {arguments[0], arguments[1], arguments[2], rest.size}),
        output, true);
  }
  for (const TransferCall& kind : kTransferCalls) {
    if (kind.name == call.name) return continue_buffers(thread, registers, call, kind);
  }
  return std::nullopt;
}

}  // namespace sprof
