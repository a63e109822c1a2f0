"""What a probe adds to a call, beside gcc -pg, uftrace and ltrace; and how true the times are."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from measure import SPROF, Figure, Row, Word, build, interleave, run, seconds

PYTHON = Path("/usr/bin/python3")
TRACED_CALLS = 3_000_000  # Below the limit of --trace, so that every call is kept.


def measure(scratch: Path) -> list[Row]:
    plain = build("call_loop.c", scratch)
    return [*added_costs(scratch, plain), trace_size(scratch, plain), accuracy(scratch, plain),
            inserting(scratch)]


def sprof(*options: str) -> list[Word]:
    return [SPROF, "run", "-q", "-F0", *options]


def added_costs(scratch: Path, plain: Path) -> list[Row]:
    with_pg = build("call_loop.c", scratch, "-pg", name="call_loop_pg")

    def per_call(*command: Word) -> Callable[[], float]:
        return lambda: float(run(*command, cwd=scratch))

    def compare(title: str, ours: list[Word], peer_name: str, peer: list[Word], calls: int,
                goal: float, threads: int = 1) -> Row:
        arguments = [str(calls), str(threads)]
        figures = interleave({
            "native": per_call(plain, *arguments),
            "sprof": per_call(*ours, plain, *arguments),
            "peer": per_call(*peer, *arguments),
        })
        native = figures["native"]
        return Row(title, "ns", figures["sprof"].minus(native), peer_name,
                   figures["peer"].minus(native), goal)

    counting = sprof("--calls", "trivial")
    rows = [
        compare("Added to a counted call", counting, "gcc -pg", [with_pg], 10_000_000, 0.4,
                threads=0),
        compare("Added to a counted call, in a second thread", counting, "gcc -pg", [with_pg],
                10_000_000, 0.4),
        compare("Added to a counted call, two threads at once", counting, "gcc -pg", [with_pg],
                5_000_000, 0.4, threads=2),
        compare("Added to a timed call", sprof("--time", "trivial"), "uftrace -P",
                ["uftrace", "record", "-P", ".", plain], 3_000_000, 0.25),
        compare("Added to a traced call", sprof("--time", "trivial", "--trace"), "uftrace -P",
                ["uftrace", "record", "-P", ".", plain], TRACED_CALLS, 1 / 3),
        compare("Added by a breakpoint", sprof("--probe", "breakpoint", "--calls", "trivial"),
                "ltrace", ["ltrace", "-f", "-c", "-o", "/dev/null", "-L", "-x", "trivial", plain],
                5_000, 0.25),
    ]
    shutil.rmtree(scratch / "uftrace.data")
    return rows


def trace_size(scratch: Path, plain: Path) -> Row:
    sizes = Figure([])
    for _ in range(5):
        run(*sprof("-o", "traced", "--time", "trivial", "--trace"), plain, str(TRACED_CALLS), "1",
            cwd=scratch)
        sizes.values.append((scratch / "traced.pb.gz").stat().st_size / TRACED_CALLS)
    return Row("A traced call on disk", "bytes", sizes, "the limit", Figure([8]), 1)


def accuracy(scratch: Path, plain: Path) -> Row:
    """The function times itself in the same run, so a noisy machine moves both figures alike."""
    calls = 200_000
    trial_seconds = float(run(plain, str(calls), "1", "1000", cwd=scratch).split()[1])
    turns = round(1000 * 1e-6 * calls / trial_seconds)
    own, errors = Figure([]), Figure([])
    for _ in range(5):
        output = run(*sprof("--time", "lengthy"), plain, str(calls), "1", str(turns), cwd=scratch)
        report = json.loads(run(SPROF, "report", "--format", "json", cwd=scratch))
        timed = next(f["timed_total_cycles"] for f in report["functions"] if f["name"] == "lengthy")
        own.values.append(int(output.split()[0]) / calls)
        errors.values.append(abs(timed / calls - own.values[-1]))
    return Row("Error in the time of a 1 µs function", "cycles", errors, "self-timed", own, 0.05)


def inserting(scratch: Path) -> Row:
    command: list[Word] = [PYTHON, "-c", "pass"]
    figures = interleave({
        "native": lambda: seconds(*command, cwd=scratch),
        "sprof": lambda: seconds(*sprof("--calls", "*"), *command, cwd=scratch),
    })
    return Row("Probe, count and save every function of python3", "s",
               figures["sprof"].minus(figures["native"]), "one second", Figure([1.0]), 1)
