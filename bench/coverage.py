"""What coverage costs, beside a native run and callgrind, and how long its set-up takes."""

import math
from pathlib import Path

from measure import SPROF, Figure, Row, Word, build, interleave, run, seconds

COVER: list[Word] = [SPROF, "run", "-q", "-F", "0", "--coverage"]
LINES = 100_000
TESTS = 20


def overhead(scratch: Path) -> list[Row]:
    program = build("json_round_trip.cpp", scratch)
    per_round = min(seconds(program, "20", cwd=scratch) for _ in range(3)) / 20
    tenth = math.ceil(0.25 / per_round)
    work: list[Word] = [program, str(10 * tenth)]
    library: list[Word] = ["--coverage-include", "nlohmann/*"]
    times = interleave(
        {
            "native": lambda: seconds(*work, cwd=scratch),
            "hits": lambda: seconds(*COVER, "hits", *library, *work, cwd=scratch),
            "counts": lambda: seconds(
                *COVER, "counts", "--coverage-counts", *library, *work, cwd=scratch
            ),
        },
    )
    # The whole workload would take minutes, so a tenth is scaled up, without its start-up.
    start_up, part = (
        seconds("valgrind", "--tool=callgrind", program, str(rounds), cwd=scratch)
        for rounds in (0, tenth)
    )
    callgrind = Figure([start_up + 10 * (part - start_up)])
    return [
        Row("Coverage, hit or not", "s", times["hits"], "native", times["native"], 1.1),
        Row("Coverage, counts", "s", times["counts"], "native", times["native"], 3),
        Row("Coverage, counts", "s", times["counts"], "callgrind, scaled", callgrind, 0.1),
    ]


def suite(scratch: Path) -> Row:
    """Each test is a run of one program, for about a twentieth of a second."""
    program = scratch / "json_round_trip"
    per_round = min(seconds(program, "20", cwd=scratch) for _ in range(3)) / 20
    script = f'for test in $(seq {TESTS}); do "$0" {math.ceil(0.05 / per_round)}; done'
    tests: list[Word] = ["sh", "-c", script, program]
    times = interleave({
        "native": lambda: seconds(*tests, cwd=scratch),
        "sprof": lambda: seconds(*COVER, "suite", "--coverage-include", "nlohmann/*", *tests,
                                 cwd=scratch),
    })
    return Row(f"A suite of {TESTS} short tests under one sprof", "s", times["sprof"], "native",
               times["native"], 2)


def build_large(scratch: Path) -> None:
    body = "".join(f"  if (x > {n})\n    x += {n};\n" for n in range(24))
    functions = [f"int f{n}(int x) {{\n{body}  return x; }}\n" for n in range(LINES // 50)]
    (scratch / "large.c").write_text("".join(functions) + "int main(void) { return 0; }\n")
    run("gcc", "-g", "large.c", "-o", "large", cwd=scratch)


def setup_time(scratch: Path) -> list[Row]:
    """Whole runs of a large program that exits at once: reading, patching and writing."""
    build_large(scratch)
    times = interleave(
        {
            "hit or not": lambda: seconds(*COVER, "large-hits", "./large", cwd=scratch),
            "counts": lambda: seconds(
                *COVER, "large-counts", "--coverage-counts", "./large", cwd=scratch
            ),
        },
    )
    return [
        Row(f"{LINES:,} lines instrumented, {mode}", "s", figure, "the limit", Figure([2]), 1)
        for mode, figure in times.items()
    ]


def measure(scratch: Path) -> list[Row]:
    return [*overhead(scratch), suite(scratch), *setup_time(scratch)]
