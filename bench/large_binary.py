"""From a target's exit to the summary, when it has over 200 MB of DWARF and every unit was hit."""

import time
from pathlib import Path

from measure import SPROF, Figure, Row, run, run_for_peak

DWARF_BYTES = 200e6
FUNCTIONS = 3000

WORK = """
__attribute__((constructor)) static void work(void) {
  static int (*const all[])(void*) = {%s};
  for (unsigned index = 0; index < sizeof all / sizeof all[0]; ++index) all[index](0);
}
"""
MAIN = """
#include <stdio.h>
#include <time.h>
int main(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%ld.%09ld", now.tv_sec, now.tv_nsec);
}
"""


def function(index: int) -> str:
    fields = " ".join(f"int field_{field};" for field in range(40))
    return (
        f"struct type_{index} {{ {fields} }};\n"
        f"static int function_{index}(void* argument) {{\n"
        f"  struct type_{index}* unused = argument;\n"
        "  for (int turn = 0; turn < 3000; ++turn) continue;\n"
        "  return unused != 0;\n}\n"
    )


def build_large(scratch: Path) -> Path:
    """Links one unit many times over; all its names are local."""
    names = ", ".join(f"function_{index}" for index in range(FUNCTIONS))
    (scratch / "unit.c").write_text("".join(map(function, range(FUNCTIONS))) + WORK % names)
    (scratch / "main.c").write_text(MAIN)
    run("gcc", "-g", "-c", "unit.c", cwd=scratch)
    sections = [line.split() for line in run("size", "-A", "unit.o", cwd=scratch).splitlines()]
    unit_bytes = next(int(row[1]) for row in sections if row[:1] == [".debug_info"])
    copies = ["unit.o"] * int(DWARF_BYTES / unit_bytes + 1)
    run("gcc", "main.c", *copies, "-o", "large", cwd=scratch)
    return scratch / "large"


def delay_and_memory(large: Path, sprof: Path) -> tuple[float, float]:
    exit_time, peak = run_for_peak(sprof, "run", large, cwd=large.parent)
    return time.monotonic() - float(exit_time), peak


def measure(scratch: Path) -> list[Row]:
    large = build_large(scratch)
    turns = [delay_and_memory(large, SPROF) for _ in range(5)]
    delay, memory = (Figure(list(values)) for values in zip(*turns))
    return [
        Row("From exit to summary, 200 MB of DWARF", "s", delay, "the limit", Figure([2]), 1),
        Row("Peak memory for that", "MB", memory, "the limit", Figure([500]), 1),
    ]
