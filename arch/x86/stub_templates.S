// The pieces that stubs are made of, as data: stub_template.cpp reads them. This file includes
// itself once for each ABI.
//
// A stub is `save`, a piece that loads DX, `keep_flags`, some work, and `restore`. The work may use
// AX, CX, DX, SI, the flags and the scratch words. It must not push: on a stack that is about to
// overflow, only `save` may fault, while the registers are still the target's.

#ifndef WORD_SIZE

#include "arch/x86/stub_offsets.h"

.intel_syntax noprefix
.section .rodata

// Each piece is its length in two bytes, then its code.
.macro PIECE
  .short 9f - 8f
8:
.endm
.macro END_PIECE
9:
.endm

// Only the trap leads to the mark, by which trap_handler.S knows it.
.macro HARMLESS_TRAP
  int3
  .long HARMLESS_TRAP_MARK
.endm

#define WORD_SIZE 8
#define AX rax
#define BX rbx
#define CX rcx
#define DX rdx
#define SI rsi
#define SP rsp
.globl sprof_stub_pieces_64
sprof_stub_pieces_64:
.code64
#include "arch/x86/stub_templates.S"

#undef WORD_SIZE
#undef AX
#undef BX
#undef CX
#undef DX
#undef SI
#undef SP
#define WORD_SIZE 4
#define AX eax
#define BX ebx
#define CX ecx
#define DX edx
#define SI esi
#define SP esp
.globl sprof_stub_pieces_32
sprof_stub_pieces_32:
.code32
#include "arch/x86/stub_templates.S"

.code64
.section .note.GNU-stack, "", @progbits

#else

#define SAVED (STUB_SKIPPED_STACK + STUB_SAVED_REGISTERS * WORD_SIZE)
#define SCRATCH(index) [SP + (STUB_SAVED_REGISTERS + index) * WORD_SIZE]

// The core that replays a log keeps its cache lines, and a store would wait to get them back.
#define LOG_LOOK_AHEAD 1024

// What a caller pushes for one or two arguments. It called other functions from above that.
#define ARGUMENTS ((8 - WORD_SIZE) * 4)

.macro LOAD_CONTROL register
#if WORD_SIZE == 8
  movabs \register, HOLE_CONTROL
#else
  mov \register, HOLE_CONTROL
#endif
.endm

// Sets ZF if sprof has died, when nobody would answer a trap.
.macro TEST_WATCHDOG register
  LOAD_CONTROL \register
  mov \register, [\register + CONTROL_WATCHDOG]
  test dword ptr [\register], 0x3fffffff
.endm

// Into CX. It is zero until the C library has set it up, and must not be dereferenced then.
.macro LOAD_THREAD_POINTER
#if WORD_SIZE == 8
  rdfsbase rcx
#else
  mov ecx, gs
  and ecx, 0xfffc
  jz 7f
  mov ecx, dword ptr gs:[0]
7:
#endif
.endm

.macro RECALL_THREAD_POINTER
  mov CX, SCRATCH(1)
.endm

.macro ADD_ONE field prefix=
#if WORD_SIZE == 8
  \prefix inc qword ptr [rsi + \field]
#else
  \prefix inc dword ptr [esi + \field]
  jnz 7f
  \prefix inc dword ptr [esi + \field + 4]
7:
#endif
.endm

PIECE  // save
  lea SP, [SP - STUB_SKIPPED_STACK]
  push AX
  push BX
  push CX
  push DX
  push SI
END_PIECE

// keep_flags. popf takes several times as long as this whole stub. The top of EBX is left zero, for
// count_arc to count its tries in.
PIECE
  lahf
  seto al
  movzx ebx, ax
END_PIECE

PIECE  // restore
  mov eax, ebx
  add al, 127
  sahf
  pop SI
  pop DX
  pop CX
  pop BX
  pop AX
  lea SP, [SP + STUB_SKIPPED_STACK]
END_PIECE

PIECE  // save_flags_only
  lea SP, [SP - STUB_SKIPPED_STACK]
  push AX
  lahf
  seto al
END_PIECE

PIECE  // restore_flags_only
  add al, 127
  sahf
  pop AX
  lea SP, [SP + STUB_SKIPPED_STACK]
END_PIECE

PIECE  // load_return_address
  mov DX, [SP + SAVED]
END_PIECE

PIECE  // load_caller_sp
  lea DX, [SP + SAVED + WORD_SIZE + ARGUMENTS]
END_PIECE

PIECE  // load_jump_buffer_sp, which glibc keeps scrambled. This one comes after keep_flags.
#if WORD_SIZE == 8
  mov rdx, [rdi + 48]
  ror rdx, 17
  xor rdx, qword ptr fs:[0x30]
#else
  mov edx, [esp + SAVED + 4]
  mov edx, [edx + 16]
  ror edx, 9
  xor edx, dword ptr gs:[0x18]
  add edx, ARGUMENTS
#endif
END_PIECE

// Loads the control block into SI, and into CX what tells this thread from the others in its
// process. Where nothing does, CX is odd, and only spreads the stacks over the slots.
.macro LOAD_OWNER read_thread_pointer
  LOAD_CONTROL SI
  mov ecx, [SI + CONTROL_OWNERS]
  cmp ecx, OWNERS_BY_THREAD_POINTER
  jb 2f
  je 1f
  mov CX, SP
  shr CX, 16
  or ecx, 1
  jmp 2f
1:
  \read_thread_pointer
2:
.endm

PIECE  // load_owner
  LOAD_OWNER LOAD_THREAD_POINTER
END_PIECE

PIECE  // recall_owner, after keep_thread_pointer
  LOAD_OWNER RECALL_THREAD_POINTER
END_PIECE

// count_arc, from the return address in DX, after load_owner. A slot's owner adds to it without a
// lock, in one instruction, which no signal can split. The trap asks us to count this one call.
PIECE
  mov eax, [SI + CONTROL_PROCESS]  // The owner picks one of 32 slots for the arc.
  add eax, ecx
  imul eax, eax, STUB_HASH
  shr eax, 27
  imul eax, eax, 0x2545f491
  lea eax, [AX + DX + HOLE_SEED]
  imul eax, eax, STUB_HASH
  shr eax, 4
  mov SI, [SI + CONTROL_ARC_TABLE]
  and eax, [SI + ARC_TABLE_MASK]
  lea SI, [SI + AX + STUB_HEADER_SIZE]
1:
  cmp dword ptr [SI + ARC_FUNCTION], HOLE_TAG
  jne 3f
  cmp [SI + ARC_SITE], DX
  jne 4f
  cmp [SI + ARC_OWNER_THREAD], CX
  jne 2f
  LOAD_CONTROL AX
  mov eax, [AX + CONTROL_PROCESS]
  cmp [SI + ARC_OWNER_PROCESS], eax
  jne 2f
  ADD_ONE ARC_OWNERS_CALLS
  jmp 6f
2:
  ADD_ONE ARC_OTHERS_CALLS lock
  jmp 6f
3:
  mov eax, [SI + ARC_FUNCTION]
  test eax, eax
  jz 5f
4:
  add SI, ARC_SLOT_SIZE
  add ebx, 0x100000000 / ARC_SEARCH_LENGTH
  jnc 1b
  TEST_WATCHDOG SI
  jz 6f
  int3
  jmp 6f
5:
  mov SCRATCH(0), CX
  mov ecx, HOLE_TAG
  lock cmpxchg [SI + ARC_FUNCTION], ecx
  mov CX, SCRATCH(0)
  jne 4b
  mov AX, CX
  and AX, -2
  mov [SI + ARC_OWNER_THREAD], AX
  LOAD_CONTROL AX
  mov eax, [AX + CONTROL_PROCESS]
  mov [SI + ARC_OWNER_PROCESS], eax
  mov [SI + ARC_SITE], DX  // Last, since this lets others find the slot.
  jmp 2b
6:
END_PIECE

PIECE  // load_thread_pointer
  LOAD_THREAD_POINTER
END_PIECE

// keep_thread_pointer. rdfsbase and rdtsc each wait for the work before them, so a stub that counts
// and logs does both between the two, where the processor can overlap them.
PIECE
  LOAD_THREAD_POINTER
  mov SCRATCH(1), CX
END_PIECE

PIECE  // recall_thread_pointer
  RECALL_THREAD_POINTER
END_PIECE

// log_event, with its word in DX and the thread pointer in CX. No signal handler can come between
// these instructions, because we step a thread out of a stub first. The trap asks for an empty log,
// with the time in EDX:EAX. We answer with its bounds in AX and DX, or with zero in AX.
PIECE
1:
  LOAD_CONTROL SI
  imul eax, ecx, STUB_HASH
  shr eax, 32 - CONTROL_THREAD_BITS
  mov SI, [SI + AX * 8 + CONTROL_THREADS]
2:
  test SI, SI
  jz 3f
  cmp [SI + THREAD_POINTER], CX
  je 5f
  mov SI, [SI + THREAD_NEXT]
  jmp 2b
3:
  TEST_WATCHDOG SI
  jz 6f
  mov SI, DX
  rdtsc
  int3
  xchg DX, SI
  test AX, AX
  jz 6f
4:  // Takes the log's page faults now, while the clock is stopped.
  cmp [AX], al
  add AX, 4096
  cmp AX, SI
  jb 4b
  jmp 1b
5:
  mov AX, [SI + THREAD_CURSOR]
  cmp dword ptr [AX + EVENT_TAG], EVENT_END_OF_LOG
  je 3b
  prefetchw [AX + LOG_LOOK_AHEAD]
  mov [AX + EVENT_WORD], DX
  lea DX, [SP + SAVED]
  mov [AX + EVENT_SP], DX
  mov dword ptr [AX + EVENT_TAG], HOLE_TAG
  lea CX, [AX + STUB_RECORD_SIZE]
  rdtsc  // A fence would double its cost, to correct a few dozen cycles.
  mov [CX - STUB_RECORD_SIZE + EVENT_TIME], eax
  mov [CX - STUB_RECORD_SIZE + EVENT_TIME + 4], edx
  mov [SI + THREAD_CURSOR], CX
6:
END_PIECE

PIECE  // notify
  TEST_WATCHDOG SI
  jz 1f
  HARMLESS_TRAP
1:
END_PIECE

PIECE  // notify_of_sigtrap_action, at the entry of sigaction, with the new action in DX
#if WORD_SIZE == 8
  mov rdx, rsi
  cmp edi, 5
#else
  mov edx, [esp + SAVED + 8]
  cmp dword ptr [esp + SAVED + 4], 5
#endif
  jne 1f
  TEST_WATCHDOG SI
  jz 1f
  HARMLESS_TRAP
1:
END_PIECE

PIECE  // notify_of_fork, only on request: a trap unblocks SIGTRAP, and programs block it to fork.
  LOAD_CONTROL SI
  cmp dword ptr [SI + CONTROL_REPORTS_FORKS], 0
  je 1f
  TEST_WATCHDOG SI
  jz 1f
  HARMLESS_TRAP
1:
END_PIECE

PIECE  // notify_of_restriction, at the entry of prctl, with the option in DX and its value in CX
#if WORD_SIZE == 8
  mov edx, edi
  mov rcx, rsi
#else
  mov edx, [esp + SAVED + 4]
  mov ecx, [esp + SAVED + 8]
#endif
  cmp edx, 4  // PR_SET_DUMPABLE
  je 1f
  cmp edx, 22  // PR_SET_SECCOMP
  je 1f
  cmp edx, 38  // PR_SET_NO_NEW_PRIVS, which comes before a filter that is installed otherwise
  jne 2f
1:
  TEST_WATCHDOG SI
  jz 2f
  HARMLESS_TRAP
2:
END_PIECE

// notify_of_discard, at the entry of madvise: traps if it is about to drop pages that we have
// changed, with their range in DX and CX. We answer with zero in AX to have it drop none.
PIECE
#if WORD_SIZE == 8
  mov eax, edx
  mov rdx, rdi
  lea rcx, [rdi + rsi]
#define LENGTH qword ptr [rsp]
#else
  mov eax, [esp + SAVED + 12]
  mov edx, [esp + SAVED + 4]
  mov ecx, [esp + SAVED + 8]
  add ecx, edx
#define LENGTH dword ptr [esp + SAVED + 8]
#endif
  cmp eax, 4  // MADV_DONTNEED
  je 1f
  cmp eax, 24  // MADV_DONTNEED_LOCKED
  jne 3f
1:
  LOAD_CONTROL SI
  add SI, CONTROL_PATCHED - 16
2:
  add SI, 16
  mov AX, [SI + 8]
  test AX, AX
  jz 3f
  cmp DX, AX
  jae 2b
  cmp CX, [SI]
  jbe 2b
  TEST_WATCHDOG SI
  jz 3f
  HARMLESS_TRAP
  test AX, AX
  jnz 3f
  mov LENGTH, AX
3:
#undef LENGTH
END_PIECE

#include "arch/x86/allocator_templates.S"

.purgem LOAD_CONTROL
.purgem TEST_WATCHDOG
.purgem LOAD_THREAD_POINTER
.purgem RECALL_THREAD_POINTER
.purgem ADD_ONE
.purgem LOAD_OWNER
#undef SAVED
#undef SCRATCH
#undef LOG_LOOK_AHEAD
#undef ARGUMENTS

#endif
