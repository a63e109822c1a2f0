"""What Python and native frames together cost a script, beside py-spy if it is installed."""

import json
import re
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

from measure import ROOT, SPROF, Figure, Row, Word, interleave, run

SCRIPT = ROOT / "bench" / "python_work.py"
COMMAND: list[Word] = ["/usr/bin/python3", SCRIPT]
HOT_LINES = 3


def own_seconds(scratch: Path, *observer: Word, statuses: tuple[int, ...] = (0,)) -> float:
    """By the script's own clock, so that neither tool's start and end count."""
    output = run(*observer, *COMMAND, cwd=scratch, statuses=statuses)
    return float(re.findall(r"^took (\S+)", output, re.M)[0])


def hottest_by_sprof(scratch: Path) -> list[int]:
    """Lines of the script, each with the time of the native code that it called."""
    report = json.loads(run(SPROF, "report", "--lines", "--format", "json", cwd=scratch))
    lines = [row for row in report["lines"] if row["file"] == str(SCRIPT)
             and not re.search("below|<module>", row["function"])]
    seconds: dict[int, float] = {}
    for row in lines:  # A comprehension may be a function on its caller's line.
        seconds[row["line"]] = max(seconds.get(row["line"], 0), row["total_seconds"])
    return sorted(seconds, key=seconds.__getitem__, reverse=True)[:HOT_LINES]


def hottest_by_py_spy(scratch: Path) -> list[int]:
    samples: Counter[int] = Counter()
    for stack in (scratch / "py-spy.txt").read_text().splitlines():
        if lines := re.findall(rf"{SCRIPT.name}:(\d+)", stack):
            samples[int(lines[-1])] += int(stack.rsplit(" ", 1)[1])
    return [line for line, _ in samples.most_common(HOT_LINES)]


def measure(scratch: Path, rounds: int = 7) -> list[Row]:
    trials = {"alone": partial(own_seconds, scratch),
              "sprof": partial(own_seconds, scratch, SPROF, "run", "-q", "-F", "997")}
    if py_spy := shutil.which("py-spy"):
        options = "record --native --rate 997 --format raw -o py-spy.txt --".split()
        # It now and then exits with 1 after a good recording, having reaped its child twice.
        trials["py-spy"] = partial(own_seconds, scratch, py_spy, *options, statuses=(0, 1))
    figures = interleave(trials, rounds)
    name = "A Python script, with Python and native frames at 997 Hz"
    rows = [Row(name, "s", figures["sprof"], "the script alone", figures["alone"], 1.1)]
    if py_spy:
        ours, theirs = hottest_by_sprof(scratch), hottest_by_py_spy(scratch)
        differing = HOT_LINES - sum(one == other for one, other in zip(ours, theirs))
        rows += [
            Row(name, "s", figures["sprof"], "py-spy --native", figures["py-spy"], 1),
            Row("Its hottest lines that py-spy ranks otherwise", "lines", Figure([differing]),
                "lines compared", Figure([HOT_LINES]), 0),
        ]
    return rows
