// Assembly that mixes code with data. Probes may refuse it, but must not change what it computes.
#include "probes/awkward_code.h"
#include "probes/expect.h"

// clang-format off
#ifdef __x86_64__
#define LOAD_ADDRESS(label) "lea " label "(%rip), %rdx\n"
#define LOAD_OFFSET "movslq (%rdx,%rax,4), %rax\n"
// As V8's built-ins do, it takes a constant from an earlier instruction.
ALIGNED(reuses_operand, "test %eax, %eax\n jz 2f\n1: movabs $0x1122334455667788, %rcx\n ret\n"
                        "2: mov 1b+2(%rip), %rax\n ret")
#else
#define LOAD_ADDRESS(label) "call 9f\n9: pop %edx\n add $" label "-9b, %edx\n"
#define LOAD_OFFSET "mov (%edx,%eax,4), %eax\n"
#endif

// Both hold the byte of a return.
ALIGNED(calls_over_data, "call 1f\n .byte 0xc3, 0xa9, 0, 0\n1: pop " AX "\n mov (" AX "), %eax\n ret")
ALIGNED(has_table_inside, LOAD_ADDRESS("2f") LOAD_OFFSET "add " DX ", " AX "\n jmp *" AX "\n"
                          "2: .long 3f-2b, 4f-2b\n3: mov $1, %eax\n ret\n"
                          ".org 2b+0xc3, 0x90\n4: mov $2, %eax\n ret")

// What lies between two functions may look like a jump into one.
ALIGNED(before_data, "add $1000, %eax\n ret")
__asm__(".pushsection .text\n .byte 0xeb, after_data + 2 - . - 1\n.popsection");
ALIGNED(after_data, "add $1000, %eax\n ret")
// clang-format on

int main(void) {
#ifdef __x86_64__
  CHECK(CALL(reuses_operand, 1) == 1 && CALL(reuses_operand, 0) == 0x55667788);
#endif
  CHECK(CALL(calls_over_data, 0) == 0xa9c3);
  CHECK(CALL(has_table_inside, 0) == 1 && CALL(has_table_inside, 1) == 2);
  CHECK(CALL(after_data, 1) == 1001);
  return 0;
}
