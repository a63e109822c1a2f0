// Assembly that compilers never write: a result in the zero flag, and a jump to a computed address.
#include "spin.h"

#ifdef __x86_64__
#define FIRST_ARGUMENT "%edi"
#define LOAD_LABEL "lea 1f(%rip), %rax\n add $1, %rax\n jmp *%rax\n"
#else
#define FIRST_ARGUMENT "4(%esp)"
#define LOAD_LABEL "call 0f\n 0: pop %eax\n lea 1f-0b+1(%eax), %eax\n jmp *%eax\n"
#endif

__asm__(
    ".text\n"
    ".type flag_of_zero, @function\n"
    "flag_of_zero: test %eax, %eax\n"
    "  jmp 1f\n"
    "1: mov $0, %eax\n"
    "  ret\n"
    ".size flag_of_zero, . - flag_of_zero\n"
    ".type is_zero, @function\n"
    "is_zero: mov " FIRST_ARGUMENT
    ", %eax\n"
    "  call flag_of_zero\n"
    "  setz %al\n"
    "  movzbl %al, %eax\n"
    "  ret\n"
    ".size is_zero, . - is_zero\n"
    ".type computed, @function\n"
    "computed: " LOAD_LABEL
    "1: nop\n"
    "  mov $7, %eax\n"
    "  ret\n"
    ".size computed, . - computed\n");

int is_zero(int value);
int computed(void);

int main(void) {
  for (int value = 0; value < 100; ++value)
    CHECK(is_zero(value) == (value == 0) && computed() == 7);
  return 0;
}
