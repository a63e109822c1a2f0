// Read on past its end, the first jump table seems to lead to the second byte of `second`, which
// would leave no room for a jump at its entry.
long first(long choice);
long second(long choice);

#define BEGIN(name) ".text\n .globl " name "\n .type " name ", @function\n" name ":\n"
#define DISPATCH(table) \
  "lea " table "(%rip), %rdx\n movslq (%rdx, %rdi, 4), %rax\n add %rdx, %rax\n jmp *%rax\n"

__asm__(BEGIN("first") DISPATCH(".Lfirst_table")
        ".Lfirst_case: mov $1, %eax\n ret\n .size first, . - first\n"
        BEGIN("second") "push %rbx\n" DISPATCH(".Lsecond_table")
        ".Lsecond_case: mov $2, %eax\n pop %rbx\n ret\n"
        ".Lother_case: mov $3, %eax\n pop %rbx\n ret\n .size second, . - second\n"
        ".if .Lsecond_case - second - 17\n .error \"16 bytes must follow the push\"\n .endif\n"
        ".section .rodata\n .p2align 2\n"
        ".Lfirst_table: .rept 4\n .long .Lfirst_case - .Lfirst_table\n .endr\n"
        ".Lsecond_table: .rept 2\n .long .Lsecond_case - .Lsecond_table\n"
        " .long .Lother_case - .Lsecond_table\n .endr\n .text\n");

int main(void) {
  long sum = 0;
  for (long turn = 0; turn < 2000; ++turn) sum += first(turn % 4) + second(turn % 4);
  return sum != 7000;
}
