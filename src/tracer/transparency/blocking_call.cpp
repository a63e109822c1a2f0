#include "tracer/transparency/blocking_call.hpp"

#include <linux/futex.h>
#include <linux/io_uring.h>

#include <algorithm>

#include "arch/x86/argument_liveness.hpp"
#include "arch/x86/syscalls.hpp"
#include "base/text.hpp"
#include "os/procfs.hpp"
#include "tracer/access.hpp"
#include "tracer/transparency/target_file.hpp"
#include "tracer/transparency/transfer.hpp"

namespace sprof {
namespace {

enum class Timeout { None, Milliseconds, Timespec, Timespec64, RingArgument, Receiving, Sending };

// A call that fails with EINTR even when no handler ran.
struct InterruptibleWait {
  std::string_view name;
  Timeout timeout;
  unsigned argument;
  int result_at_timeout;
};

constexpr std::array kInterruptibleWaits = std::to_array<InterruptibleWait>({
    {"epoll_wait", Timeout::Milliseconds, 3, 0},
    {"epoll_pwait", Timeout::Milliseconds, 3, 0},
    {"epoll_pwait2", Timeout::Timespec64, 3, 0},
    {"rt_sigtimedwait", Timeout::Timespec, 2, -EAGAIN},
    {"rt_sigtimedwait_time64", Timeout::Timespec64, 2, -EAGAIN},
    {"semop", Timeout::None, 0, 0},
    {"semtimedop", Timeout::Timespec, 3, -EAGAIN},
    {"semtimedop_time64", Timeout::Timespec64, 3, -EAGAIN},
    {"io_getevents", Timeout::Timespec, 4, 0},
    {"io_uring_enter", Timeout::RingArgument, 4, -ETIME},
    {"accept", Timeout::Receiving, 0, -EAGAIN},
    {"accept4", Timeout::Receiving, 0, -EAGAIN},
    {"read", Timeout::Receiving, 0, -EAGAIN},
    {"readv", Timeout::Receiving, 0, -EAGAIN},
    {"recvfrom", Timeout::Receiving, 0, -EAGAIN},
    {"recvmsg", Timeout::Receiving, 0, -EAGAIN},
    {"recvmmsg", Timeout::Receiving, 0, -EAGAIN},
    {"recvmmsg_time64", Timeout::Receiving, 0, -EAGAIN},
    {"connect", Timeout::Sending, 0, -EINPROGRESS},
    {"write", Timeout::Sending, 0, -EAGAIN},
    {"writev", Timeout::Sending, 0, -EAGAIN},
    {"sendto", Timeout::Sending, 0, -EAGAIN},
    {"sendmsg", Timeout::Sending, 0, -EAGAIN},
    {"sendmmsg", Timeout::Sending, 0, -EAGAIN},
    {"sendfile", Timeout::Sending, 0, -EAGAIN},
    {"sendfile64", Timeout::Sending, 0, -EAGAIN},
});

// The kernel resumes these through restart_syscall.
constexpr std::array kResumedWaits = std::to_array<InterruptibleWait>({
    {"poll", Timeout::Milliseconds, 2, 0},
    {"nanosleep", Timeout::Timespec, 0, 0},
    {"clock_nanosleep", Timeout::Timespec, 2, 0},
    {"clock_nanosleep_time64", Timeout::Timespec64, 2, 0},
    {"futex", Timeout::Timespec, 3, -ETIMEDOUT},
    {"futex_time64", Timeout::Timespec64, 3, -ETIMEDOUT},
});

const InterruptibleWait* find_wait(std::span<const InterruptibleWait> waits,
                                   std::string_view name) {
  const auto found = std::find_if(waits.begin(), waits.end(),
                                  [&](const InterruptibleWait& wait) { return wait.name == name; });
  return found == waits.end() ? nullptr : &*found;
}

bool is_sleep(const DecodedCall& call) {
  return call.name.find("nanosleep") != std::string_view::npos;
}

// Whether making the call again, as it is, ends it at the right time.
bool keeps_its_deadline(const InterruptibleWait& wait, const DecodedCall& call) {
  const auto& arguments = call.arguments;
  if (call.name.starts_with("futex")) {
    return (static_cast<int>(arguments[1]) & FUTEX_CMD_MASK) != FUTEX_WAIT;
  }
  if (!is_sleep(call)) return false;
  // The kernel has written the remainder over the request. Or the clock is one of CPU time, by
  // which we cannot set a timer.
  const auto clock = static_cast<int>(arguments[0]);
  return arguments[wait.argument] == arguments[wait.argument + 1] ||
         (call.name != "nanosleep" && (clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID));
}

bool uses_socket_timeout(const InterruptibleWait& wait) {
  return wait.timeout == Timeout::Receiving || wait.timeout == Timeout::Sending;
}

unsigned timespec_field_size(const InterruptibleWait& wait, Abi abi) {
  return wait.timeout == Timeout::Timespec ? word_size(abi) : 8;
}

std::optional<nanoseconds> read_timespec(const TargetMemory& memory, uint64_t pointer,
                                         unsigned field_size) {
  constexpr uint64_t kAsGoodAsForever = 1'000'000'000;
  const auto seconds = memory.read_word(RuntimeAddress(pointer), field_size);
  const auto fraction = memory.read_word(RuntimeAddress(pointer + field_size), 4);
  if (pointer == 0 || !seconds || !fraction || *seconds > kAsGoodAsForever) return std::nullopt;
  return std::chrono::seconds(*seconds) + nanoseconds(*fraction);
}

bool write_timespec(const TargetMemory& memory, RuntimeAddress pointer, nanoseconds time,
                    unsigned field_size) {
  const auto count = static_cast<uint64_t>(time.count());
  const std::array<uint64_t, 2> fields{count / std::nano::den, count % std::nano::den};
  return memory.write_words(pointer, fields, field_size);
}

std::optional<nanoseconds> timeout_in_arguments(const InterruptibleWait& wait,
                                                const DecodedCall& call, Abi abi,
                                                const TargetMemory& memory) {
  uint64_t argument = call.arguments[wait.argument];
  if (wait.timeout == Timeout::None || keeps_its_deadline(wait, call)) return std::nullopt;
  if (wait.timeout == Timeout::Milliseconds) {
    const std::chrono::milliseconds timeout(static_cast<int32_t>(argument));
    return timeout.count() < 0 ? std::nullopt : std::optional<nanoseconds>(timeout);
  }
  if (wait.timeout == Timeout::RingArgument) {
    constexpr uint64_t kAbsoluteOrRegistered = 3U << 5;
    const uint64_t flags = call.arguments[3] & (IORING_ENTER_EXT_ARG | kAbsoluteOrRegistered);
    if (flags != IORING_ENTER_EXT_ARG) return std::nullopt;
    const RuntimeAddress pointer(argument + offsetof(io_uring_getevents_arg, ts));
    argument = memory.read_word(pointer, 8).value_or(0);
  }
  return read_timespec(memory, argument, timespec_field_size(wait, abi));
}

// A signal frame just set up, for one, leaves the call's number behind with a new result.
bool follows_system_call(const Thread& thread, const Registers& registers) {
  std::array<char, kSyscallInstructionSize> code{};
  if (thread.memory().is_refused()) return true;
  return thread.memory().read(registers.pc() - code.size(), bytes_of(code)) &&
         std::string_view(code.data(), code.size()) == syscall_instruction(registers.abi());
}

// Older glibc keeps the cancellable wrappers in libpthread, and musl is its own loader.
bool is_c_library(std::string_view name) {
  const auto prefixes = {"libc.", "libc-2.", "libpthread.", "libpthread-2.", "ld-musl-"};
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](const char* prefix) { return name.starts_with(prefix); });
}

bool argument_may_change(const Thread& thread, const Registers& registers,
                         const InterruptibleWait& wait) {
  const auto read_code = [&](RuntimeAddress address, std::span<uint8_t> bytes) {
    return thread.memory().read_some(address, bytes);
  };
  if (registers.abi() == Abi::X86_64 &&
      call_argument_is_dead(read_code, registers.pc(), wait.argument)) {
    return true;
  }
  // The C library calls futex from loops of its own, and all the others from wrappers.
  const bool is_wrapped = !wait.name.starts_with("futex");
  const std::vector<Mapping> mappings = read_mappings(thread.tid);
  return std::any_of(mappings.begin(), mappings.end(), [&](const Mapping& mapping) {
    return mapping.range.contains(registers.pc()) && is_wrapped &&
           (mapping.is_vdso() || is_c_library(file_name(mapping.path)));
  });
}

}  // namespace

bool stop_would_disturb(const DecodedCall& call) {
  const InterruptibleWait* wait = find_wait(kInterruptibleWaits, call.name);
  if (wait == nullptr || wait->timeout == Timeout::None) return false;
  if (wait->timeout == Timeout::Milliseconds) {
    return static_cast<int32_t>(call.arguments[wait->argument]) >= 0;
  }
  return uses_socket_timeout(*wait) || call.arguments[wait->argument] != 0;
}

bool is_long_sleep(const DecodedCall& call, Abi abi, const TargetMemory& memory) {
  const InterruptibleWait* wait = find_wait(kResumedWaits, call.name);
  const auto timeout =
      wait != nullptr ? timeout_in_arguments(*wait, call, abi, memory) : std::nullopt;
  return timeout && *timeout > std::chrono::milliseconds(20);
}

std::optional<BlockingCall> BlockingCall::find(const Thread& thread, const Registers& registers,
                                               FileInquiry& inquiry) {
  const int64_t result = registers.call_result();
  const bool is_resumed = result == kRestartFromBlock;
  if (registers.call_number() < 0 || (result != -EINTR && !is_resumed && result <= 0)) {
    return std::nullopt;
  }
  const DecodedCall call = decode_call(registers, thread.memory());
  if (result > 0) {
    auto transfer = find_unfinished_transfer(thread, registers, call, inquiry);
    if ((!transfer && !inquiry.unanswered) || follows_system_call(thread, registers)) {
      return transfer;
    }
    inquiry.unanswered.reset();
    return std::nullopt;
  }

  const InterruptibleWait* wait =
      is_resumed ? find_wait(kResumedWaits, call.name) : find_wait(kInterruptibleWaits, call.name);
  if (wait == nullptr || (is_resumed && Access::of(thread).filters_allow("restart_syscall")) ||
      !follows_system_call(thread, registers)) {
    return std::nullopt;
  }
  BlockingCall blocked{.restart = registers, .result_at_timeout = wait->result_at_timeout};
  if (!uses_socket_timeout(*wait)) {
    blocked.timeout = timeout_in_arguments(*wait, call, thread.process->abi, thread.memory());
    if (blocked.timeout && is_sleep(call)) {
      blocked.remainder = read_timespec(thread.memory(), call.arguments[wait->argument + 1],
                                        timespec_field_size(*wait, registers.abi()));
    }
  } else if (const TargetFile file(thread, call.arguments[0], inquiry); file.is_socket()) {
    const SocketFacts socket = file.socket();
    blocked.timeout =
        wait->timeout == Timeout::Sending ? socket.send_timeout : socket.receive_timeout;
  } else {
    return std::nullopt;
  }
  return blocked;
}

void BlockingCall::correct_remainder(const Thread& thread, nanoseconds remaining) const {
  if (!remainder || *remainder <= remaining) return;
  const DecodedCall call = decode_call(restart, thread.memory());
  const InterruptibleWait& wait = *find_wait(kResumedWaits, call.name);
  write_timespec(thread.memory(), RuntimeAddress(call.arguments[wait.argument + 1]),
                 std::max(remaining, nanoseconds(0)), timespec_field_size(wait, restart.abi()));
}

bool BlockingCall::shorten(const Thread& thread, nanoseconds remaining) {
  constexpr unsigned kIpcTimeoutArgument = 5;
  constexpr uint64_t kBelowRedZone = kRedZone + 16;
  const DecodedCall call = decode_call(restart, thread.memory());
  const InterruptibleWait* wait = find_wait(kInterruptibleWaits, call.name);
  if (wait == nullptr) wait = find_wait(kResumedWaits, call.name);
  if (wait == nullptr || uses_socket_timeout(*wait) || wait->timeout == Timeout::RingArgument ||
      !argument_may_change(thread, restart, *wait)) {
    return false;
  }
  if (wait->timeout == Timeout::Milliseconds) {
    const auto rounded_up = std::chrono::ceil<std::chrono::milliseconds>(remaining);
    restart.set_call_argument(wait->argument, static_cast<uint64_t>(rounded_up.count()));
    return true;
  }
  const unsigned field_size = timespec_field_size(*wait, restart.abi());
  const RuntimeAddress copy = restart.sp() - kBelowRedZone;
  if (!write_timespec(thread.memory(), copy, remaining, field_size)) return false;
  restart.set_call_argument(call.is_wrapped ? kIpcTimeoutArgument : wait->argument, copy.value);
  return true;
}

}  // namespace sprof
