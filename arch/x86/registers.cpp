#include "arch/x86/registers.hpp"

#include <array>

namespace sprof {
namespace {

using R = user_regs_struct;
using RegisterField = decltype(&R::rax);

constexpr uint64_t kCompatCodeSegment = 0x23;
constexpr int32_t kMaxErrno = 4095;

constexpr std::array kDwarfOrder64{&R::rax, &R::rdx, &R::rcx, &R::rbx, &R::rsi, &R::rdi,
                                   &R::rbp, &R::rsp, &R::r8,  &R::r9,  &R::r10, &R::r11,
                                   &R::r12, &R::r13, &R::r14, &R::r15, &R::rip};
constexpr std::array kDwarfOrder32{&R::rax, &R::rcx, &R::rdx, &R::rbx, &R::rsp,
                                   &R::rbp, &R::rsi, &R::rdi, &R::rip};
constexpr std::array kCallArguments64{&R::rdi, &R::rsi, &R::rdx, &R::r10, &R::r8, &R::r9};
constexpr std::array kCallArguments32{&R::rbx, &R::rcx, &R::rdx, &R::rsi, &R::rdi, &R::rbp};

// perf numbers the registers in this order, with the data segments between the two groups.
constexpr std::array kPerfOrder{&R::rax, &R::rbx, &R::rcx,    &R::rdx, &R::rsi, &R::rdi, &R::rbp,
                                &R::rsp, &R::rip, &R::eflags, &R::cs,  &R::r8,  &R::r9,  &R::r10,
                                &R::r11, &R::r12, &R::r13,    &R::r14, &R::r15};
static_assert(kPerfOrder.size() == Registers::PerfValues().size());

RegisterField call_argument_field(Abi abi, unsigned index) {
  return abi == Abi::X86_64 ? kCallArguments64.at(index) : kCallArguments32.at(index);
}

}  // namespace

Registers Registers::from_perf(const PerfValues& values) {
  Registers registers;
  for (size_t index = 0; index < values.size(); ++index)
    registers.raw.*kPerfOrder[index] = values[index];
  return registers;
}

Abi Registers::abi() const {
  return raw.cs == kCompatCodeSegment ? Abi::I386 : Abi::X86_64;
}

DwarfRegisters Registers::dwarf() const {
  DwarfRegisters result{.abi = abi()};
  const auto copy = [&](const auto& order) {
    for (unsigned number = 0; number < order.size(); ++number) {
      result.set(number, raw.*order[number]);
    }
  };
  abi() == Abi::X86_64 ? copy(kDwarfOrder64) : copy(kDwarfOrder32);
  return result;
}

uint64_t Registers::call_argument(unsigned index) const {
  const uint64_t value = raw.*call_argument_field(abi(), index);
  return abi() == Abi::I386 ? static_cast<uint32_t>(value) : value;
}

void Registers::set_call_argument(unsigned index, uint64_t value) {
  raw.*call_argument_field(abi(), index) = value;
}

int64_t Registers::call_result() const {
  if (abi() == Abi::X86_64) return static_cast<int64_t>(raw.rax);
  const auto low = static_cast<int32_t>(raw.rax);
  return low < 0 && low >= -kMaxErrno ? int64_t{low} : int64_t{static_cast<uint32_t>(low)};
}

}  // namespace sprof
