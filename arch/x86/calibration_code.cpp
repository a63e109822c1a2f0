#include "arch/x86/calibration_code.hpp"

#include "arch/x86/stub_assembler.hpp"

namespace sprof {

CalibrationCode CalibrationCode::write(Abi abi) {
  StubAssembler out(abi);
  out.mark(ElfAddress(), Origin::Stage::Before);
  out.count_call(1, true);
  const auto gap = out.jump();  // As a real function has between its probes.
  out.bind(gap, out.offset());
  out.log_exit(1);
  out.raw({0xc3});  // ret
  const uint32_t call_loop = out.offset();
  out.raw({0xe8, 0, 0, 0, 0});  // call
  out.bind({out.offset() - 4}, 0U);
  out.raw({0xff, 0xcf, 0x75, 0xf7, kInt3});  // dec edi; jnz call_loop
  const uint32_t trap_loop = out.offset();
  out.raw({0x0f, 0x31, kInt3, 0xeb, 0xfb});  // rdtsc; int3; jmp trap_loop
  return {out.finish(), call_loop, trap_loop};
}

}  // namespace sprof
