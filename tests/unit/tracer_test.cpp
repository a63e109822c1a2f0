#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "arch/x86/argument_liveness.hpp"
#include "arch/x86/prologue.hpp"
#include "arch/x86/registers.hpp"
#include "arch/x86/syscalls.hpp"
#include "os/event_loop.hpp"
#include "os/procfs.hpp"
#include "tests/unit/catch2.hpp"
#include "tracer/observer_order.hpp"
#include "tracer/stop.hpp"
#include "tracer/transparency/blocking_call.hpp"
#include "tracer/transparency/transfer.hpp"

namespace sprof {

TEST_CASE("stops are told apart by event and signal") {
  CHECK(classify_stop(SIGTRAP) == StopKind::Signal);
  CHECK(classify_stop(SIGSTOP) == StopKind::Signal);
  CHECK(classify_stop(SIGTRAP | 0x80) == StopKind::SystemCall);
  CHECK(classify_stop(SIGTRAP | PTRACE_EVENT_STOP << 8) == StopKind::Paused);
  CHECK(classify_stop(SIGTSTP | PTRACE_EVENT_STOP << 8) == StopKind::JobControl);
  CHECK(classify_stop(SIGTRAP | PTRACE_EVENT_VFORK << 8) == StopKind::Spawn);
  CHECK(classify_stop(SIGTRAP | PTRACE_EVENT_VFORK_DONE << 8) == StopKind::VforkDone);
  CHECK(classify_stop(SIGTRAP | PTRACE_EVENT_EXEC << 8) == StopKind::Exec);
}

TEST_CASE("observers hear in the order of their ranks, and within one as they were added") {
  std::string names = "abcdef";
  RankedList<char> list;
  list.add(names[4], ObserverRank::Instruments);
  list.add(names[3], ObserverRank::StopSamples);
  list.add(names[5], ObserverRank::Instruments);
  list.add(names[1], ObserverRank::Tasks);
  list.add(names[2], ObserverRank::ClockSignals);
  list.add(names[0], ObserverRank::Waits);
  std::string heard;
  for (const char* name : list) heard += *name;
  CHECK(heard == names);
}

TEST_CASE("system calls have a number in each ABI") {
  CHECK(syscall_number(Abi::X86_64, "epoll_wait") == SYS_epoll_wait);
  CHECK(syscall_name(Abi::I386, 102) == "socketcall");
  CHECK(syscall_name(Abi::I386, -1).empty());
  CHECK(syscall_number(Abi::X86_64, "mmap2") < 0);
}

TEST_CASE("an i386 result is an error only in the last page of values") {
  Registers registers;
  registers.raw.cs = 0x23;
  registers.raw.rax = 0xfffffffc;
  CHECK(registers.call_result() == -EINTR);
  registers.raw.rax = 0xf7f00000;
  CHECK(registers.call_result() == 0xf7f00000);
}

TEST_CASE("a prologue gives the size of its frame") {
  // push rbp; mov rbp, rsp; push rbx; xor eax, eax; sub rsp, 0x28; call
  const std::vector<uint8_t> fixed{0x55, 0x48, 0x89, 0xe5, 0x53, 0x31, 0xc0, 0x48,
                                   0x83, 0xec, 0x28, 0xe8, 0,    0,    0,    0};
  CHECK(frame_size_below_frame_pointer(Abi::X86_64, fixed) == 0x30U);
  // push rbp; mov rbp, rsp; sub rsp, rax
  const std::vector<uint8_t> variable{0x55, 0x48, 0x89, 0xe5, 0x48, 0x29, 0xc4};
  CHECK_FALSE(frame_size_below_frame_pointer(Abi::X86_64, variable));
}

TEST_CASE("a short write is continued only where it would have waited") {
  Process process{.pid = getpid(), .space = std::make_shared<AddressSpace>(getpid())};
  const Thread thread{.tid = getpid(), .process = &process};
  const Pipe pipe = Pipe::create();
  const auto descriptor = static_cast<uint64_t>(pipe.write_end.get());
  const std::array<uint64_t, 4> vector{0x1000, 100, 0x5000, 300};
  const DecodedCall call{"writev", {descriptor, reinterpret_cast<uint64_t>(vector.data()), 2}};
  Registers registers;
  registers.set_call_result(130);

  FileInquiry inquiry;
  const auto rest = find_unfinished_transfer(thread, registers, call, inquiry);
  REQUIRE(rest);
  CHECK(rest->restart.call_number() == SYS_write);
  CHECK(rest->restart.call_argument(1) == 0x5000 + 30);
  CHECK(rest->restart.call_argument(2) == 270);

  fcntl(pipe.write_end.get(), F_SETFL, O_NONBLOCK);
  CHECK_FALSE(find_unfinished_transfer(thread, registers, call, inquiry));
}

TEST_CASE("our own process reads back from /proc") {
  CHECK(read_status(getpid())->parent == getppid());
  CHECK(read_abi(getpid()) == Abi::X86_64);
  const RuntimeAddress code(reinterpret_cast<uint64_t>(&read_abi));
  const std::vector<Mapping> mappings = read_mappings(getpid());
  const auto found = std::find_if(mappings.begin(), mappings.end(), [&](const Mapping& mapping) {
    return mapping.range.contains(code);
  });
  REQUIRE(found != mappings.end());
  CHECK(found->executable);
  CHECK(found->path == read_link("/proc/self/exe"));
}

TEST_CASE("an event source may end itself and another from its callback") {
  EventLoop loop;
  int calls = 0;
  std::array<std::optional<EventLoop::Source>, 2> sources;
  for (auto& source : sources) {
    source.emplace(loop, [&] {
      for (auto& ended : sources) ended.reset();
      ++calls;
    });
    source->call_at(now());
  }
  loop.run_once();
  CHECK(calls == 1);
}

TEST_CASE("a call's argument is dead only if no path reads it") {
  constexpr unsigned kInRdx = 2;
  constexpr unsigned kInR10 = 3;
  const auto is_dead = [](std::vector<uint8_t> code, unsigned argument) {
    const auto read_code = [&](RuntimeAddress address, std::span<uint8_t> bytes) {
      const size_t start = std::min<size_t>(address.value, code.size());
      const size_t size = std::min(bytes.size(), code.size() - start);
      std::copy_n(code.data() + start, size, bytes.data());
      return size;
    };
    return call_argument_is_dead(read_code, RuntimeAddress(), argument);
  };
  CHECK(is_dead({0xc3}, kInRdx));                                      // ret
  CHECK(is_dead({0x31, 0xd2, 0x89, 0xd0, 0xc3}, kInRdx));              // xor edx, edx; mov eax, edx
  CHECK_FALSE(is_dead({0xb2, 0x01, 0x89, 0xd0, 0xc3}, kInRdx));        // mov dl, 1; mov eax, edx
  CHECK_FALSE(is_dead({0x74, 0x01, 0xc3, 0x8b, 0x02, 0xc3}, kInRdx));  // jz; ret; mov eax, [rdx]
  CHECK_FALSE(is_dead({0x75, 0x02, 0x0f, 0x05, 0xc3}, kInR10));        // jnz; syscall
  CHECK(is_dead({0xff, 0xd0, 0xc3}, kInR10));                          // call rax
  CHECK_FALSE(is_dead({0xff, 0xd0, 0xc3}, kInRdx));
  CHECK_FALSE(is_dead({0x90}, kInRdx));  // The rest cannot be read.
}

}  // namespace sprof
