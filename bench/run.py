"""Runs the benchmarks named as arguments, or all of them, and prints a Markdown table. One with an
inconclusive row is run again, for up to SPROF_BENCH_SECONDS (600) in all."""

import importlib
import math
import os
import sys
import tempfile
import time
from pathlib import Path

from measure import Figure, Row
from verdict import ratio_of, verdict_of

TIME_LIMIT = float(os.environ.get("SPROF_BENCH_SECONDS", 600))


def number(value: float) -> str:
    if math.isinf(value):
        return "∞"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratio_cell(row: Row) -> str:
    ratio = ratio_of(row)
    if ratio.low == -math.inf:
        return f"{number(ratio.median)} (too few turns)"
    bounds = f" ({number(ratio.low)} to {number(ratio.high)})" if ratio.low != ratio.high else ""
    return number(ratio.median) + bounds


def line(row: Row) -> str:
    goal = ""
    if verdict := verdict_of(row):
        bound = "at least " if row.more_is_better else ""
        goal = f"{bound}{row.goal:.3g}, {'**missed**' if verdict == 'missed' else verdict}"
    cells = [row.measure, f"{number(row.sprof.median)} {row.unit}", row.peer_name,
             f"{number(row.peer.median)} {row.unit}", ratio_cell(row), goal]
    return f"| {' | '.join(cells)} |"


def measure_once(name: str) -> list[Row]:
    with tempfile.TemporaryDirectory(prefix="sprof-bench-") as scratch:
        return list(importlib.import_module(name).measure(Path(scratch)))


def measure_until_decided(name: str) -> list[Row]:
    start = time.monotonic()
    rows = measure_once(name)
    length = time.monotonic() - start
    while time.monotonic() - start + length < TIME_LIMIT and any(
            verdict_of(row) == "inconclusive" for row in rows):
        for row, again in zip(rows, measure_once(name), strict=True):
            if len(row.sprof.values) == 1:
                continue
            row.sprof = Figure(row.sprof.values + again.sprof.values)
            row.peer = Figure(row.peer.values + again.peer.values)
    return rows


def main(names: list[str]) -> None:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    known = [path.stem for path in sources if "\ndef measure(" in path.read_text()]
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    print("| Measure | sprof | Against | Its figure | Ratio | Goal |")
    print("|---|---|---|---|---|---|")
    for name in names or known:
        for row in measure_until_decided(name):
            print(line(row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
