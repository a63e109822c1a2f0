"""How much each clock slows a program that keeps every core busy."""

import os
from functools import partial
from pathlib import Path

from measure import PERF_WITHOUT_STACKS, SPROF, Row, Word, build, interleave, run

SECONDS = 3  # Past the first checkpoint.
SETTINGS: list[tuple[str, list[str], float]] = [
    ("ptrace clock at -F 997", ["--clock", "ptrace", "-F", "997"], 1.1),
    ("ptrace clock", ["--clock", "ptrace"], 1.05),
    ("perf clock", ["--clock", "perf"], 1.02),
]


def time_for_work(gaps: Path, threads: int, *observer: Word, seconds: float = SECONDS) -> float:
    """The seconds that all cores take for a second's work each."""
    output = run(*observer, gaps, str(seconds), "0", str(threads - 1), cwd=gaps.parent)
    return seconds * min(threads, len(os.sched_getaffinity(0))) / float(output.split()[0])


def measure(scratch: Path) -> list[Row]:
    gaps = build("gaps.c", scratch)
    rows = []
    for threads in (len(os.sched_getaffinity(0)), 32):
        trials = {name: partial(time_for_work, gaps, threads, SPROF, "run", "-q", *options)
                  for name, options, _ in SETTINGS}
        times = interleave({"native": partial(time_for_work, gaps, threads), **trials,
                            "perf": partial(time_for_work, gaps, threads, *PERF_WITHOUT_STACKS)})
        rows += [Row(f"{threads} busy threads, {name}", "s", times[name], "native", times["native"],
                     goal) for name, _, goal in SETTINGS]
        rows.append(Row(f"{threads} busy threads, perf clock", "s", times["perf clock"],
                        "perf without stacks", times["perf"]))
    return rows
