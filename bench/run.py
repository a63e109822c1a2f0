"""Runs the benchmarks named as arguments, or all of them, and prints a Markdown table."""

import importlib
import math
import sys
import tempfile
from pathlib import Path

from measure import Figure, Row


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell(figure: Figure, unit: str) -> str:
    low, high = min(figure.values), max(figure.values)
    spread = f" ({number(low)} to {number(high)})" if low != high else ""
    return f"{number(figure.median)} {unit}{spread}"


def line(row: Row) -> str:
    ratio = row.sprof.median / row.peer.median if row.peer.median else math.nan
    verdict = ""
    if row.goal is not None:
        is_met = ratio >= row.goal if row.more_is_better else ratio <= row.goal
        bound = "at least " if row.more_is_better else ""
        verdict = f"{bound}{row.goal:.3g}, {'met' if is_met else '**missed**'}"
    cells = [row.measure, cell(row.sprof, row.unit), row.peer_name, cell(row.peer, row.unit)]
    shown = "" if math.isnan(ratio) else f"{ratio:.3g}"
    return f"| {' | '.join(cells)} | {shown} | {verdict} |"


def main(names: list[str]) -> None:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    known = [path.stem for path in sources if "\ndef measure(" in path.read_text()]
    if unknown := set(names) - set(known):
        sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(known)}")
    print("| Measure | sprof | Against | Its figure | Ratio | Goal |")
    print("|---|---|---|---|---|---|")
    for name in names or known:
        with tempfile.TemporaryDirectory(prefix="sprof-bench-") as scratch:
            for row in importlib.import_module(name).measure(Path(scratch)):
                print(line(row), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
