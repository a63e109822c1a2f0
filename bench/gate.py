"""How often `diff --fail-above` fails for a program that has not changed, and for one that has."""

import json
import math
import statistics
import subprocess
from pathlib import Path

from measure import ROOT, SPROF, Figure, Row, Word, build, run, seconds

COMPARISONS = 100
RUNS_A_SIDE = 3
MANY_RUNS_A_SIDE = 15
RUN_SECONDS = 0.2
ROUNDS = 1_000_000


def fails(scratch: Path, *arguments: Word) -> bool:
    result = subprocess.run([SPROF, "diff", *arguments], cwd=scratch, capture_output=True,
                            text=True)
    if result.returncode not in (0, 1):
        raise RuntimeError(result.stderr)
    return result.returncode == 1


def record(scratch: Path, name: str, program: Path, rounds: int, *options: str) -> None:
    run(SPROF, "run", "-q", "-o", name, *options, program, str(rounds), cwd=scratch)


def row(title: str, failures: int, goal: float | None, more_is_better: bool = False) -> Row:
    return Row(title, "times", Figure([failures]), "comparisons", Figure([COMPARISONS]), goal,
               more_is_better)


def on_counts(scratch: Path, program: Path) -> list[Row]:
    record(scratch, "base", program, ROUNDS, "-F0", "--blocks")
    same = more = 0
    for _ in range(COMPARISONS):
        record(scratch, "same", program, ROUNDS, "-F0", "--blocks")
        record(scratch, "more", program, ROUNDS * 101 // 100, "-F0", "--blocks")
        same += fails(scratch, "base", "same", "--measure", "blocks", "--each", "--fail-above", "0")
        more += fails(scratch, "base", "more", "--measure", "blocks", "--fail-above", "0.5")
    return [row("The gate on instructions fails, nothing changed", same, 0),
            row("The gate on instructions fails, 1% more work", more, 1, True)]


def on_time(scratch: Path, program: Path) -> list[Row]:
    per_round = min(seconds(program, str(10 * ROUNDS), cwd=scratch) for _ in range(3)) / 10 / ROUNDS
    fifth = math.ceil(RUN_SECONDS / per_round / 5)
    sides = {"base": 5 * fifth, "same": 5 * fifth, "more": 6 * fifth}
    runs = COMPARISONS * RUNS_A_SIDE
    for number in range(runs):
        for side, rounds in sides.items():
            record(scratch, f"{side}{number}", program, rounds)

    def failures(side: str, a_side: int) -> int:
        def files(name: str, first: int) -> list[str]:
            return [f"{name}{number}" for number in range(first, first + a_side)]

        return sum(fails(scratch, *files("base", first), "--vs", *files(side, first),
                         "--beyond-noise", "--fail-above", "0") for first in range(0, runs, a_side))

    times = [json.loads(run(SPROF, "report", "--format", "json", f"base{number}", cwd=scratch))
             ["summary"]["sampled_seconds"] * 1000 for number in range(runs)]
    many = f", {MANY_RUNS_A_SIDE} runs a side"
    return [row("The gate on time fails, nothing changed", failures("same", RUNS_A_SIDE), 0.02),
            row("The gate on time fails, 20% more work", failures("more", RUNS_A_SIDE), 0.9, True),
            *(Row(f"The gate on time fails, {what}{many}", "times",
                  Figure([failures(side, MANY_RUNS_A_SIDE)]), "comparisons",
                  Figure([runs // MANY_RUNS_A_SIDE]))
              for side, what in [("same", "nothing changed"), ("more", "20% more work")]),
            Row("Standard deviation of those identical runs", "ms",
                Figure([statistics.stdev(times)]), "their mean", Figure([statistics.mean(times)]))]


def measure(scratch: Path) -> list[Row]:
    program = build("../tests/programs/blocks/machine.c", scratch, f"-I{ROOT}/tests/programs")
    return [*on_counts(scratch, program), *on_time(scratch, program)]
