// Functions in assembly whose shape makes them hard to patch. Each takes its argument in AX, and
// gives its result there.
#pragma once

#ifdef __x86_64__
#define AX "%rax"
#define DX "%rdx"
#define SP "%rsp"
#define ENDBR "endbr64\n"
#else
#define AX "%eax"
#define DX "%edx"
#define SP "%esp"
#define ENDBR "endbr32\n"
#endif

#define PACKED(name, body)                                                                \
  __asm__(".pushsection .text\n.globl " #name "\n.hidden " #name "\n.type " #name         \
          ", @function\n" #name ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name \
          ", .-" #name "\n.popsection\n");
#define ALIGNED(name, body)                                 \
  __asm__(".pushsection .text\n.p2align 4\n.popsection\n"); \
  PACKED(name, body)                                        \
  __asm__(".pushsection .text\n.p2align 4\n.popsection\n");

// clang-format off
ALIGNED(loop_head_early, "xor %ecx, %ecx\n1: inc %ecx\n dec %eax\n jnz 1b\n mov %ecx, %eax\n ret")
ALIGNED(loop_to_entry, "1: dec %eax\n cmp $7, %eax\n nop\n ja 1b\n ret")
ALIGNED(one_byte, "ret")
ALIGNED(plus_two, "xor %eax, %eax\n.Lplus_two: add $1, %eax\n add $2, %eax\n ret")
ALIGNED(into_plus_two, "add $1000, %eax\n jmp .Lplus_two")
ALIGNED(branch_first, "jc 1f\n inc %eax\n ret\n1: dec %eax\n ret")
ALIGNED(jcxz_first, "jecxz 1f\n mov $1, %eax\n ret\n1: mov $2, %eax\n ret")
ALIGNED(endbr_first, ENDBR "inc %eax\n ret")
ALIGNED(call_first, "call endbr_first\n inc %eax\n ret")
ALIGNED(indirect_call_first, "call *" DX "\n add $5, %eax\n ret")
ALIGNED(loops_on_call, "push " AX "\n1: call endbr_first\n cmp $3, %eax\n jb 1b\n pop " DX "\n ret")
ALIGNED(conditional_tail, "test %eax, %eax\n jnz endbr_first\n mov $77, %eax\n ret")
ALIGNED(indirect_tail, "jmp *" DX)
ALIGNED(hops_over_lock, "push " AX "\n test %eax, %eax\n jz 1f\n .byte 0xf0\n1: incl (" SP ")\n pop " AX "\n ret")
// Read straight on, the zeros swallow an opcode, and the operand of `add` looks like returns.
ALIGNED(zeros_inside, "jmp 1f\n .byte 0, 0, 0\n1: add $0xc3c3c3c0, %eax\n ret")
ALIGNED(changes_nothing, "nop\n nop\n nop\n nop\n nop\n nop\n ret")
#ifdef __x86_64__
ALIGNED(reads_own_data, "add 1f(%rip), %eax\n ret\n nop\n nop\n1: .long 0x90c3c3c3")
ALIGNED(uses_red_zone, "mov %rax, -8(%rsp)\n mov %rax, -128(%rsp)\n xor %eax, %eax\n jmp reads_red_zone")
ALIGNED(reads_red_zone, "mov -8(%rsp), %rax\n add -128(%rsp), %rax\n ret")
#else
ALIGNED(reads_own_data, "call 2f\n2: pop %ecx\n add 1f-2b(%ecx), %eax\n ret\n1: .long 0x90c3c3c3")
#endif

// With no padding, these need a neighbour's bytes or a breakpoint.
ALIGNED(roomy_neighbour, "add $1000, %eax\n add $1000, %eax\n add $1000, %eax\n ret")
PACKED(packed_three_bytes, "xor %eax, %eax\n ret")
PACKED(packed_one_byte, "ret")
PACKED(packed_last, "add $1000, %eax\n ret")
// clang-format on

// The red zone is stepped over, since the compiler does not know that this calls.
#define SKIP_RED_ZONE "lea -128(%" SP "), %" SP "\n"
#define UNSKIP_RED_ZONE "\n lea 128(%" SP "), %" SP
#define CALL_WITH(setup, function, argument)                                  \
  ({                                                                          \
    long ax = (argument);                                                     \
    __asm__ volatile(SKIP_RED_ZONE setup "\n call " #function UNSKIP_RED_ZONE \
                     : "+a"(ax)                                               \
                     :                                                        \
                     : "cx", "dx", "cc", "memory");                           \
    (int)ax;                                                                  \
  })
#define CALL(function, argument) CALL_WITH("", function, argument)

#ifdef __x86_64__
#define POINT_DX_AT(function) "lea " #function "(%%rip), %%rdx"
#else
#define POINT_DX_AT(function) "call 9f\n9: pop %%edx\n add $" #function "-9b, %%edx"
#endif
