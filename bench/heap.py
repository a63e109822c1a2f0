"""What --heap adds to an allocation, beside heaptrack, and to two real programs."""

import re
from collections.abc import Callable
from pathlib import Path

from measure import ROOT, SPROF, Row, Word, build, interleave, run, seconds

HEAP: list[Word] = [SPROF, "run", "-q", "-F0", "--heap"]
HEAPTRACK: list[Word] = ["heaptrack", "-o", "heaptrack"]

PYTHON_WORK = """
import json, re
records = [{"id": n, "name": f"item {n}", "tags": list(range(n % 200))} for n in range(20000)]
for _ in range(12):
    text = json.dumps(records)
    assert len(json.loads(text)) == len(re.findall("item [0-9]+", text))
"""


def measure(scratch: Path) -> list[Row]:
    return [*added_costs(scratch), *real_programs(scratch)]


def added_costs(scratch: Path) -> list[Row]:
    loop = build("malloc_loop.c", scratch)

    def per_pair(tool: list[Word], *arguments: int) -> Callable[[], float]:
        def trial() -> float:
            output = run(*tool, loop, *map(str, arguments), cwd=scratch)
            return float(re.findall(r"^pair (.*)", output, re.MULTILINE)[0])

        return trial

    def compare(title: str, options: list[Word], pairs: int, goal: float | None, threads: int = 1,
                size: int = 64) -> Row:
        figures = interleave({
            "native": per_pair([], pairs, threads, size),
            "sprof": per_pair([*HEAP, *options], pairs, threads, size),
            "peer": per_pair(HEAPTRACK, 1_000_000, threads, size),
        })
        native = figures["native"]
        return Row(title, "ns", figures["sprof"].minus(native), "heaptrack",
                   figures["peer"].minus(native), goal)

    return [
        compare("Added to a malloc and free of 64 bytes", [], 50_000_000, 0.1),
        compare("Added to a malloc and free, two threads", [], 25_000_000, 0.1, threads=2),
        compare("Added to a malloc and free of 1 MiB", [], 20_000_000, 0.1, size=1 << 20),
        compare("Added with --heap-interval 1", ["--heap-interval", "1"], 10_000, None),
    ]


def real_programs(scratch: Path) -> list[Row]:
    def compare(title: str, *command: Word) -> Row:
        figures = interleave({
            "native": lambda: seconds(*command, cwd=scratch),
            "sprof": lambda: seconds(*HEAP, *command, cwd=scratch),
        })
        return Row(f"{title} under --heap", "s", figures["sprof"], "native", figures["native"], 1.1)

    return [
        compare("python3", "/usr/bin/python3", "-c", PYTHON_WORK),
        compare("g++ -O2", "g++", "-O2", "-c", ROOT / "bench" / "json_round_trip.cpp"),
    ]
