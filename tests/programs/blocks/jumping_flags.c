// Passes the zero flag through a jump table, or a jump to another function (-DTO_OTHER) or to code
// of none (-DTO_NAMELESS). No flag goes through a call. Exits with 0 if every one arrived.
int is_zero(long value);

#ifdef __x86_64__
#define TEST_ARGUMENT "test %rdi, %rdi\n"
#define JUMP_BY_TABLE \
  "lea 5f(%rip), %rdx\n movslq (%rdx), %rax\n lea (%rax, %rdx), %rax\n jmp *%rax\n"
#define TABLE ".section .rodata\n 5: .long 2b - 5b\n .text\n"
#else
#define TEST_ARGUMENT "cmpl $0, 4(%esp)\n"
#define JUMP_BY_TABLE "mov $5f, %eax\n jmp *(%eax)\n"
#define TABLE ".section .rodata\n .p2align 2\n 5: .long 2b\n .text\n"
#endif

#define BEGIN(name) ".text\n .p2align 4\n .globl " name "\n .type " name ", @function\n" name ":\n"
#define END(name) ".size " name ", . - " name "\n"
#define READ_FLAG "2: mov $0, %eax\n sete %al\n ret\n"
// A block of its own, whose counter comes between the flag and its use.
#define NEW_BLOCK "jmp 1f\n 1: mov $0, %ecx\n"

#ifdef TO_OTHER
__asm__(BEGIN("is_zero") TEST_ARGUMENT NEW_BLOCK "jmp read_flag\n" END("is_zero") BEGIN("read_flag")
            READ_FLAG END("read_flag"));
#elif defined TO_NAMELESS
__asm__(BEGIN("is_zero") TEST_ARGUMENT NEW_BLOCK "jmp 2f\n" END("is_zero") READ_FLAG);
#else
__asm__(BEGIN("is_zero") TEST_ARGUMENT NEW_BLOCK JUMP_BY_TABLE READ_FLAG END("is_zero") TABLE);
#endif

int main(void) {
  int zeros = 0;
  for (long value = 0; value < 100; ++value) zeros += is_zero(value % 4);
  return zeros != 25;
}
