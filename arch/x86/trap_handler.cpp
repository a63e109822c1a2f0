#include "arch/x86/trap_handler.hpp"

extern "C" const uint8_t sprof_trap_handler_64[];
extern "C" const uint8_t sprof_trap_handler_32[];

namespace sprof {

std::span<const uint8_t> trap_handler_code(Abi abi) {
  return {abi == Abi::X86_64 ? sprof_trap_handler_64 : sprof_trap_handler_32, TRAP_HANDLER_SIZE};
}

}  // namespace sprof
