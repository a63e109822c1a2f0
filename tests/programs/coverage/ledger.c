// Every kind of control flow that C has, with counts that do not depend on the machine.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ledger.h"

struct Entry {
  char name[16];
  int amount;
  struct Entry* next;
};

static jmp_buf recovery;
static unsigned state = 1;

static unsigned draw(unsigned limit) {
  state = state * 1103515245 + 12345;
  return (state >> 16) % limit;
}

static void never_called(void) {
  puts("never");  // Never runs.
}

static int by_amount(const void* left, const void* right) {
  const struct Entry* first = left;
  const struct Entry* second = right;
  if (first->amount != second->amount) {
    return first->amount < second->amount ? -1 : 1;
  }
  return strcmp(first->name, second->name);
}

static int fee_for(int kind, int amount) {
  int fee = 0;
  switch (kind) {
    case 0:
      fee = 1;
      fee += amount / 100;
      break;
    case 1:
      fee = 2;
      // fall through
    case 2:
      fee += 3;
      fee *= 2;
      break;
    case 3:
    case 4: return amount % 7;
    case 5: fee = -1; break;
    case 9: never_called(); break;
    default: fee = 5;
  }
  return fee;
}

static void check(int amount) {
  if (amount >= 0) return;
  if (amount < -90) {
    longjmp(recovery, 1);
  }
  state += 1;
}

static int digits(int number) {
  int count = 0;
  do {
    number /= 10;
    ++count;
  } while (number != 0);
  return count;
}

static int gcd(int left, int right) {
  return right == 0 ? left : gcd(right, left % right);
}

static int sum_of(const struct Entry* entries, int count) {
  int sum = 0;
  for (int index = 0; index < count; ++index) sum += entries[index].amount;  // One-line loop.
  for (const struct Entry* entry = entries; entry != NULL; entry = entry->next) {
    if (entry->amount % 2 == 0) continue;
    if (entry->amount > 850 && digits(entry->amount) == 3 && gcd(entry->amount, 6) == 3) {
      break;
    }
    if (entry->amount < 0 || entry->amount > 800) {
      sum -= 1;
    } else {
      sum += clamp(entry->amount, 100, 700) + fee_for((int)draw(8), entry->amount) +
             digits(entry->amount);
    }
  }
  return sum;
}

static int find(const struct Entry* entries, int count, int amount) {
  int low = 0;
  int high = count;
  while (1) {  // Jumped past.
    if (low >= high) goto missing;
    const int middle = (low + high) / 2;
    if (entries[middle].amount == amount) return middle;
    if (entries[middle].amount < amount) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
missing:
  return -1;
}

static void fill(struct Entry* entries, int count) {
  for (int index = 0; index < count; ++index) {
    snprintf(entries[index].name, sizeof entries[index].name, "%u-of-%d", draw(10), count % 10);
    entries[index].amount = (int)draw(1000) - 100;  // Runs 200 times.
  }
  qsort(entries, (size_t)count, sizeof *entries, by_amount);
  for (int index = 0; index < count; ++index) {
    entries[index].next = index + 1 < count ? &entries[index + 1] : NULL;
  }
}

int main(int argc, char** argv) {
  static struct Entry entries[200];
  static volatile int checked;
  fill(entries, 200);
  if (setjmp(recovery) != 0) {  // Returns twice.
    ++checked;
  }
  while (checked < 200) {
    check(entries[checked].amount);
    ++checked;
  }
  int found = 0;
  for (int amount = 0; amount < 100; ++amount) {
    if (find(entries, 200, amount) >= 0) ++found;  // Branches.
  }
  if (argc > 1 && strcmp(argv[1], "abort") == 0) abort();
  printf("%d %d\n", sum_of(entries, 200), found);  // After the abort.
  return 0;
}
