// Waits inside a restartable sequence, for x86-64. Exits if the kernel ever forgets the sequence
// without aborting it.
#include <sys/rseq.h>

#include "spin.h"

int main(void) {
  struct rseq* area = (struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset);
  say_ready();
  __asm__ volatile(
      ".pushsection .data\n"
      ".balign 32\n"
      "descriptor: .quad 0, inside, outside - inside, enter\n"
      ".popsection\n"
      "jmp enter\n"
      ".long %c[signature]\n"
      "enter: lea descriptor(%%rip), %%rax\n"
      "mov %%rax, %[current]\n"
      "inside: cmpq $0, %[current]\n"
      "jne inside\n"
      "outside:"
      : [current] "+m"(area->rseq_cs)
      : [signature] "i"(RSEQ_SIG)
      : "rax", "cc");
  return 1;
}
