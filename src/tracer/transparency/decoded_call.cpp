#include "tracer/transparency/decoded_call.hpp"

#include <algorithm>

#include "arch/x86/syscalls.hpp"

namespace sprof {
namespace {

DecodedCall unwrap_socketcall(const std::array<uint64_t, 6>& wrapper, const TargetMemory& memory) {
  struct Operation {
    uint64_t number;
    std::string_view name;
    size_t argument_count;
  };
  static constexpr std::array kOperations = std::to_array<Operation>({{3, "connect", 3},
                                                                      {5, "accept", 3},
                                                                      {9, "sendto", 4},
                                                                      {10, "recvfrom", 4},
                                                                      {11, "sendto", 6},
                                                                      {12, "recvfrom", 6},
                                                                      {16, "sendmsg", 3},
                                                                      {17, "recvmsg", 3},
                                                                      {18, "accept4", 4},
                                                                      {19, "recvmmsg", 5},
                                                                      {20, "sendmmsg", 4}});
  for (const Operation& operation : kOperations) {
    if (operation.number != wrapper[0]) continue;
    std::array<uint32_t, 6> words{};
    memory.read(RuntimeAddress(wrapper[1]), bytes_of(words).first(4 * operation.argument_count));
    DecodedCall call{.name = operation.name, .is_wrapped = true};
    std::copy(words.begin(), words.end(), call.arguments.begin());
    return call;
  }
  return {"socketcall", wrapper};
}

DecodedCall unwrap_ipc(const std::array<uint64_t, 6>& wrapper) {
  constexpr uint16_t kSemop = 1;
  constexpr uint16_t kSemtimedop = 4;
  const auto operation = static_cast<uint16_t>(wrapper[0]);
  if (operation != kSemop && operation != kSemtimedop) return {"ipc", wrapper};
  return {operation == kSemop ? "semop" : "semtimedop",
          {wrapper[1], wrapper[4], wrapper[2], wrapper[5]},
          true};
}

DecodedCall unwrap_call(Abi abi, long number, const std::array<uint64_t, 6>& arguments,
                        const TargetMemory& memory) {
  const std::string_view name = syscall_name(abi, number);
  if (name == "socketcall") return unwrap_socketcall(arguments, memory);
  if (name == "ipc") return unwrap_ipc(arguments);
  return {name, arguments};
}

}  // namespace

DecodedCall decode_call(Abi abi, const Sleep& sleep, const TargetMemory& memory) {
  return unwrap_call(abi, sleep.call_number, sleep.arguments, memory);
}

DecodedCall decode_call(const Registers& registers, const TargetMemory& memory) {
  std::array<uint64_t, 6> arguments{};
  for (unsigned index = 0; index < arguments.size(); ++index) {
    arguments[index] = registers.call_argument(index);
  }
  return unwrap_call(registers.abi(), registers.call_number(), arguments, memory);
}

bool is_waiting_call(std::string_view name) {
  static constexpr std::array kStems = std::to_array<std::string_view>(
      {"sleep", "wait", "poll", "select", "futex", "pause", "suspend", "restart_syscall", "sem"});
  return std::any_of(kStems.begin(), kStems.end(), [&](std::string_view stem) {
    return name.find(stem) != std::string_view::npos;
  });
}

}  // namespace sprof
