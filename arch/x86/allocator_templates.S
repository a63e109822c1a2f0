// The pieces for an allocator's entry points, in the order of AllocatorCall. stub_templates.S
// includes this file once for each ABI, and its rules hold here too.
//
// Each piece has one trap, at label 4, with the HeapTables in SI. There CX is not zero if the call
// ran a countdown out. A piece that counts leaves its line of countdowns at zero when it traps, so
// every allocation on that line traps until we have drawn new ones.

#include "arch/x86/allocator_offsets.h"

#if WORD_SIZE == 8
#define ARGUMENT_0 rdi
#define ARGUMENT_1 qword ptr [rsp]
#define ARGUMENT_2 qword ptr [rsp + 8]
#define ARGUMENT_3 qword ptr [rsp + 16]
#define WORD_AT qword ptr
#else
#define ARGUMENT_0 dword ptr [esp + SAVED + 4]
#define ARGUMENT_1 dword ptr [esp + SAVED + 8]
#define ARGUMENT_2 dword ptr [esp + SAVED + 12]
#define ARGUMENT_3 dword ptr [esp + SAVED + 16]
#define WORD_AT dword ptr
#endif

.macro LOAD_TABLES
  LOAD_CONTROL SI
  mov SI, [SI + CONTROL_HEAP_TABLES]
.endm

// If we ask for it. A trap with SIGTRAP blocked would have the kernel drop TrapNet's handler. This
// borrows some of the red zone, which is free at a function's entry.
.macro UNBLOCK_SIGTRAP
  LOAD_CONTROL DX
  add DX, CONTROL_SIGNALS_TO_UNBLOCK
  cmp dword ptr [DX], 0
  je 14f
  mov SCRATCH(0), CX
#if WORD_SIZE == 8
  mov SCRATCH(1), rdi
  mov SCRATCH(2), r10
  mov SCRATCH(3), r11
  mov edi, 1  // SIG_UNBLOCK
  mov rsi, rdx
  xor edx, edx
  mov r10d, 8
  mov eax, 14  // rt_sigprocmask
  syscall
  mov rdi, SCRATCH(1)
  mov r10, SCRATCH(2)
  mov r11, SCRATCH(3)
#else
  mov SCRATCH(1), ebx
  mov ebx, 1
  mov ecx, edx
  xor edx, edx
  mov esi, 8
  mov eax, 175
  int 0x80
  mov ebx, SCRATCH(1)
#endif
  mov CX, SCRATCH(0)
  LOAD_TABLES
14:
.endm

.macro TRAP
4:
  TEST_WATCHDOG DX
  jz 6f
  UNBLOCK_SIGTRAP
  HARMLESS_TRAP
6:
.endm

// Jumps to `found` if the first argument is a sampled block, or might be.
.macro FIND_BLOCK found
  mov DX, ARGUMENT_0
  mov CX, DX
  shr CX, HEAP_BLOCK_SHIFT
  imul ecx, ecx, STUB_HASH
  shr ecx, 32 - HEAP_BUCKET_BITS
  cmp byte ptr [SI + CX + HEAP_BUCKET_STATES], 0
  je 10f
  test DX, DX
  jz 10f
  cmp byte ptr [SI + CX + HEAP_BUCKET_STATES], 1
  jne \found
  shl ecx, HEAP_BUCKET_SHIFT
  lea CX, [SI + CX + HEAP_BUCKETS]
  or edx, 1
  .irp tag, 0, 1, 2, 3, 4, 5, 6, 7
  cmp edx, [CX + 4 * \tag]
  je \found
  .endr
10:
.endm

// Jumps to `found` if the range of the first two arguments overlaps a sampled mapping.
.macro FIND_MAPPING found
  mov DX, ARGUMENT_0
  mov CX, ARGUMENT_1
  add CX, DX
  lea AX, [SI + HEAP_MAPPINGS - HEAP_MAPPING_SIZE]
11:
  add AX, HEAP_MAPPING_SIZE
  cmp WORD_AT [AX + 8], 0
  je 10f
  cmp DX, [AX + 8]
  ja 11b
  cmp CX, [AX]
  jbe 11b
  jmp \found
10:
.endm

// Moves SI from the tables to this thread's line. The stack pointer tells threads apart, since it
// is there before any thread-local storage, and costs nothing to read.
.macro FIND_LINE
  mov CX, SP
  shr CX, HEAP_STACK_SHIFT
  imul ecx, ecx, STUB_HASH
  shr ecx, 32 - HEAP_LINE_BITS
  shl ecx, 6
  add SI, CX
.endm

// Takes one more than the size in DX from a countdown, so that empty blocks are sampled too. It
// needs no lock: threads that share a line by chance only repeat a few bytes of the countdown.
// Label 2 traps whatever the countdown says, and also during a pause.
.macro COUNT_DOWN
  FIND_LINE
  mov AX, DX
  or AX, 1
  bsr AX, AX
  and eax, 0x1c
  lea AX, [SI + AX * 2]
  mov CX, [AX]
  stc
  sbb CX, DX
#if WORD_SIZE == 8
  jbe 1f
#else
  ja 5f
  sbb edx, edx
  mov SCRATCH(0), ecx
  mov ecx, [eax + 4]  // Read once, since we may clear it meanwhile.
  jecxz 1f
  add ecx, edx
  mov [eax + 4], ecx
  mov ecx, SCRATCH(0)
5:
#endif
  mov [AX], CX
  jmp 6f
2:
  FIND_LINE
  xor ecx, ecx
  mov edx, 1
  jmp 3f
1:
  mov CX, [AX]
  xor edx, edx
3:
  mov eax, HEAP_LINE_SIZE
12:
  mov WORD_AT [SI + AX - WORD_SIZE], 0
  sub eax, WORD_SIZE
  jnz 12b
  LOAD_TABLES
  cmp edx, [SI + HEAP_IS_PAUSED]
  jb 6f
  TRAP
.endm

PIECE  // malloc
  LOAD_TABLES
  mov DX, ARGUMENT_0
  COUNT_DOWN
END_PIECE

PIECE  // calloc
  LOAD_TABLES
  mov DX, ARGUMENT_0
  imul DX, ARGUMENT_1
  COUNT_DOWN
END_PIECE

PIECE  // memalign
  LOAD_TABLES
  mov DX, ARGUMENT_1
  COUNT_DOWN
END_PIECE

PIECE  // posix_memalign
  LOAD_TABLES
  mov DX, ARGUMENT_2
  COUNT_DOWN
END_PIECE

PIECE  // realloc
  LOAD_TABLES
  FIND_BLOCK 2f
  mov DX, ARGUMENT_1
  COUNT_DOWN
END_PIECE

PIECE  // reallocarray
  LOAD_TABLES
  FIND_BLOCK 2f
  mov DX, ARGUMENT_1
  imul DX, ARGUMENT_2
  COUNT_DOWN
END_PIECE

PIECE  // free
  LOAD_TABLES
  FIND_BLOCK 4f
  jmp 6f
  TRAP
END_PIECE

PIECE  // mmap
  LOAD_TABLES
  test ARGUMENT_3, 0x10  // MAP_FIXED
  jz 13f
  FIND_MAPPING 2f
13:
  test ARGUMENT_3, 0x20  // MAP_ANONYMOUS
  jz 6f
  test ARGUMENT_2, 7  // With PROT_NONE it only reserves addresses.
  jz 6f
  mov DX, ARGUMENT_1
  COUNT_DOWN
END_PIECE

.rept 2
PIECE  // munmap and mremap
  LOAD_TABLES
  FIND_MAPPING 4f
  jmp 6f
  TRAP
END_PIECE
.endr

.purgem LOAD_TABLES
.purgem UNBLOCK_SIGTRAP
.purgem TRAP
.purgem FIND_BLOCK
.purgem FIND_MAPPING
.purgem FIND_LINE
.purgem COUNT_DOWN
#undef ARGUMENT_0
#undef ARGUMENT_1
#undef ARGUMENT_2
#undef ARGUMENT_3
#undef WORD_AT
