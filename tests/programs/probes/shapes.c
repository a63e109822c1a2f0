// Functions of every awkward shape, called a known number of times.
#include "probes/awkward_code.h"
#include "probes/expect.h"

enum { kRounds = 20 };

static volatile int counter;

OPAQUE int tiny(int value) {
  return value + 1;
}

OPAQUE int reads_global(void) {
  return counter;
}

OPAQUE int tail_caller(int value) {
  return tiny(value * 3);
}

OPAQUE int fibonacci(int n) {
  if (n < 2) return n;
  const int sum = fibonacci(n - 1) + fibonacci(n - 2);
  USE(sum);
  return sum;
}

OPAQUE int switches(int value) {
  switch (value % 8) {
    case 0: counter += 1;  // Falls through.
    case 1: counter += 2; return 11;
    case 2: break;
    case 3: counter ^= 5;  // Falls through.
    case 4: return counter & 0;
    case 5: counter -= 7; return 55;
    case 6: counter *= 3; return 66;
    default: return 77;
  }
  return 22;
}

OPAQUE int interprets(const unsigned char* code) {
  static const void* const labels[] = {&&add, &&twice, &&done};
  int value = 0;
  goto* labels[*code++];
add:
  ++value;
  goto* labels[*code++];
twice:
  value *= 2;
  goto* labels[*code++];
done:
  return value;
}

__attribute__((cold)) OPAQUE void complains(void) {
  counter += 3;
}

OPAQUE int has_cold_part(int value) {
  if (value % 2 == 1) {
    complains();
    complains();
    value = tiny(value);
  }
  USE(value);
  return value;
}

OPAQUE double adds_vectors(double a, double b, double c, double d) {
  return a + 2 * b + 3 * c + 4 * d;
}

static void check_registers_and_flags(long flags) {
  const long status = 0x8d5;
  long ax = 1, bx = 2, cx = 3, dx = 4, si = 5;
  long after = flags & status;
  __asm__ volatile(SKIP_RED_ZONE
                   "push %5\n popf\n call changes_nothing\n pushf\n pop %5" UNSKIP_RED_ZONE
                   : "+a"(ax), "+b"(bx), "+c"(cx), "+d"(dx), "+S"(si), "+D"(after)
                   :
                   : "cc", "memory");
  CHECK(ax == 1 && bx == 2 && cx == 3 && dx == 4 && si == 5);
  CHECK((after & status) == (flags & status));
}

static void call_assembly(int round) {
  CHECK(CALL(loop_head_early, 9) == 9);
  CHECK(CALL(loop_to_entry, 50) == 7);
  CHECK(CALL(one_byte, 4) == 4);
  CHECK(CALL(plus_two, 9) == 3);
  CHECK(CALL(into_plus_two, 9) == 1012);
  CHECK(CALL_WITH("stc", branch_first, 5) == 4 && CALL_WITH("clc", branch_first, 5) == 6);
  CHECK(CALL_WITH("xor %%ecx, %%ecx", jcxz_first, 0) == 2);
  CHECK(CALL_WITH("mov $1, %%ecx", jcxz_first, 0) == 1);
  CHECK(CALL(call_first, 1) == 3 && CALL(loops_on_call, 1) == 3);
  CHECK(CALL_WITH(POINT_DX_AT(endbr_first), indirect_call_first, 1) == 7);
  CHECK(CALL_WITH(POINT_DX_AT(endbr_first), indirect_tail, 1) == 2);
  CHECK(CALL(conditional_tail, 0) == 77 && CALL(conditional_tail, 1) == 2);
  CHECK(CALL(hops_over_lock, 0) == 1 && CALL(hops_over_lock, 1) == 2);
  CHECK(CALL(reads_own_data, 0) == (int)0x90c3c3c3);
  CHECK(CALL(zeros_inside, 3) == (int)0xc3c3c3c3);
  CHECK(CALL(roomy_neighbour, 1) == 3001 && CALL(packed_three_bytes, 1) == 0);
  CHECK(CALL(packed_one_byte, 1) == 1 && CALL(packed_last, 1) == 1001);
#ifdef __x86_64__
  CHECK(CALL(uses_red_zone, 21) == 42);
#endif
  check_registers_and_flags(round * 0x2c7);
}

int main(void) {
  static const unsigned char program[] = {0, 0, 1, 0, 1, 2};
  static const int switched[] = {11, 11, 22, 0, 0, 55, 66, 77};
  for (int round = 0; round < kRounds; ++round) {
    call_assembly(round);
    CHECK(tail_caller(round) == 3 * round + 1);
    CHECK(reads_global() == counter);
    CHECK(switches(round) == switched[round % 8]);
    CHECK(interprets(program) == 10);
    CHECK(has_cold_part(round) == round + round % 2);
    CHECK(adds_vectors(round, 1, 2, 3) == round + 20);
  }
  CHECK(fibonacci(10) == 55);

  EXPECT_CALLS(loop_head_early, kRounds);
  EXPECT_CALLS(loop_to_entry, kRounds);
  EXPECT_CALLS(one_byte, kRounds);
  EXPECT_CALLS(plus_two, kRounds);
  EXPECT_CALLS(into_plus_two, kRounds);
  EXPECT_CALLS(branch_first, 2 * kRounds);
  EXPECT_CALLS(jcxz_first, 2 * kRounds);
  EXPECT_CALLS(endbr_first, 6 * kRounds);
  EXPECT_CALLS(loops_on_call, kRounds);
  EXPECT_CALLS(call_first, kRounds);
  EXPECT_CALLS(indirect_call_first, kRounds);
  EXPECT_CALLS(indirect_tail, kRounds);
  EXPECT_CALLS(conditional_tail, 2 * kRounds);
  EXPECT_CALLS(hops_over_lock, 2 * kRounds);
  EXPECT_CALLS(changes_nothing, kRounds);
  EXPECT_CALLS(reads_own_data, kRounds);
  EXPECT_CALLS(zeros_inside, kRounds);
  EXPECT_CALLS(packed_three_bytes, kRounds);
  EXPECT_CALLS(packed_one_byte, kRounds);
  EXPECT_CALLS(tiny, kRounds + kRounds / 2);
  EXPECT_CALLS(reads_global, kRounds);
  EXPECT_CALLS(tail_caller, kRounds);
  EXPECT_CALLS(switches, kRounds);
  EXPECT_CALLS(interprets, kRounds);
  EXPECT_CALLS(has_cold_part, kRounds);
  EXPECT_CALLS(complains, kRounds);
  EXPECT_CALLS(adds_vectors, kRounds);
  EXPECT_CALLS(fibonacci, 177);
  return 0;
}
