// On i386, `call; add $N, REGISTER` is how code finds its jump tables. Popping arguments looks the
// same, and here it would make the first bytes of `bystander` pass for a table.
#include "probes/awkward_code.h"
#include "probes/expect.h"

// clang-format off
ALIGNED(bystander, "mov $0, %eax\n ret")  // Its first four bytes read as 0xb8.
ALIGNED(pops_arguments, "sub $16, " SP "\n call bystander\n1: add $16, " SP "\n"
                        "lea bystander-1b-16(" AX "), %ecx\n"
                        ".rept 0xc0\n cld\n .endr\n jmp *" DX)
// clang-format on

int main(void) {
  CHECK(CALL_WITH(POINT_DX_AT(one_byte), pops_arguments, 1) == 0);
  EXPECT_CALLS(bystander, 1);
  return 0;
}
