// A SIGTRAP handler for the target, as data: trap_handler.cpp reads it. It runs only after sprof
// has died. It returns from a trap of ours as if nothing had happened, and for any other SIGTRAP it
// puts the program's own action back and sends the signal again.
//
// The code starts a page, with the function that returns from a signal. So the handler's return
// address leads to the program's action, which is kept in the same page.

#include "arch/x86/stub_offsets.h"

#define SIGTRAP 5
#define TRAP_HWBKPT 4
#define SI_KERNEL 0x80

.intel_syntax noprefix
.section .rodata

// Returns if the trap was ours. `pc` is where the thread goes on.
.macro RETURN_IF_OURS info, pc
  cmp dword ptr [\info + 8], TRAP_HWBKPT
  je 1f
  cmp dword ptr [\info + 8], SI_KERNEL
  jne 2f
  cmp dword ptr [\pc], HARMLESS_TRAP_MARK
  je 1f
  // One that was blocked when we died comes late, and not after an int3 in either encoding.
  cmp byte ptr [\pc - 1], 0xcc
  je 2f
  cmp byte ptr [\pc - 1], 3
  je 2f
1:
  ret
2:
.endm

.globl sprof_trap_handler_64
sprof_trap_handler_64:
.code64
  mov eax, 15  // rt_sigreturn
  syscall
.org sprof_trap_handler_64 + TRAP_HANDLER_ENTRY
  endbr64
  mov rax, [rdx + 168]
  RETURN_IF_OURS rsi, rax
  mov rbx, rsi
  mov rsi, [rsp]
  add rsi, TRAP_HANDLER_FORMER_ACTION
  xor edx, edx
  mov r10d, 8
  mov eax, 13  // rt_sigaction
  syscall
  mov eax, 39  // getpid
  syscall
  mov edi, eax
  mov eax, 186  // gettid
  syscall
  mov esi, eax
  mov edx, SIGTRAP
  mov r10, rbx
  mov eax, 297  // rt_tgsigqueueinfo
  syscall
  ret
.org sprof_trap_handler_64 + TRAP_HANDLER_SIZE

.globl sprof_trap_handler_32
sprof_trap_handler_32:
.code32
  mov eax, 173  // rt_sigreturn
  int 0x80
.org sprof_trap_handler_32 + TRAP_HANDLER_ENTRY
  mov edi, [esp + 8]
  mov eax, [esp + 12]
  mov eax, [eax + 76]
  RETURN_IF_OURS edi, eax
  mov ebx, SIGTRAP
  mov ecx, [esp]
  add ecx, TRAP_HANDLER_FORMER_ACTION
  xor edx, edx
  mov esi, 8
  mov eax, 174  // rt_sigaction
  int 0x80
  mov eax, 20  // getpid
  int 0x80
  mov ebx, eax
  mov eax, 224  // gettid
  int 0x80
  mov ecx, eax
  mov edx, SIGTRAP
  mov esi, edi
  mov eax, 335  // rt_tgsigqueueinfo
  int 0x80
  ret
.org sprof_trap_handler_32 + TRAP_HANDLER_SIZE

.code64
.section .note.GNU-stack, "", @progbits
