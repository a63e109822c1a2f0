"""This build beside the program that SPROF_BASELINE names, such as the last release, by turns.
A row that is missed has become worse by more than the noise."""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import busy
import coverage
import footprint
import large_binary
import reports
from measure import SPROF, Row, Word, build, interleave, run, seconds

Trial = tuple[str, str, Callable[[Path], float]]


def recording_trials(scratch: Path) -> list[Trial]:
    gaps, calls = build("gaps.c", scratch), build("call_loop.c", scratch)
    make = footprint.write_makefile(scratch, 300)

    def slowdown(clock: str, threads: int) -> Callable[[Path], float]:
        return lambda sprof: busy.time_for_work(gaps, threads, sprof, "run", "-q", "--clock", clock,
                                                "-F", "997", seconds=1.2)

    def per_call(count: int, *options: str) -> Callable[[Path], float]:
        return lambda sprof: float(run(sprof, "run", "-q", "-F0", *options, "trivial", calls,
                                       str(count), "1", cwd=scratch))

    def own_cpu(clock: str) -> Callable[[Path], float]:
        return lambda sprof: footprint.own_cpu_percent(scratch, clock, gaps, "2.2", "0",
                                                       sprof=sprof, start=1.1, length=1)

    return [
        ("A second of work, perf clock", "s", slowdown("perf", 1)),
        ("A second of work, ptrace clock", "s", slowdown("ptrace", 1)),
        ("The same on every core", "s", slowdown("ptrace", len(os.sched_getaffinity(0)))),
        ("sprof's own CPU, perf clock", "%", own_cpu("perf")),
        ("sprof's own CPU, ptrace clock", "%", own_cpu("ptrace")),
        ("`run true`, files written", "s",
         lambda sprof: seconds(sprof, "run", "true", cwd=scratch)),
        ("A parallel build of 300 processes", "s",
         lambda sprof: seconds(sprof, "run", "-q", *make, cwd=scratch)),
        ("A counted call", "ns", per_call(10_000_000, "--calls")),
        ("A timed call", "ns", per_call(3_000_000, "--time")),
        ("A breakpoint", "ns", per_call(3_000, "--probe", "breakpoint", "--calls")),
        ("Counting every function of python3", "s", lambda sprof: seconds(
            sprof, "run", "-q", "-F0", "--calls", "*", sys.executable, "-c", "", cwd=scratch)),
    ]


def coverage_trials(scratch: Path) -> list[Trial]:
    json = build("json_round_trip.cpp", scratch)
    coverage.build_large(scratch)

    def cover(name: str, *arguments: Word) -> Callable[[Path], float]:
        return lambda sprof: seconds(sprof, "run", "-q", "-F0", "--coverage",
                                     f"{name}-{sprof == SPROF}", *arguments, cwd=scratch)

    work: list[Word] = ["--coverage-include", "nlohmann/*", json, "100"]
    return [
        ("Coverage, hit or not", "s", cover("hits", *work)),
        ("Coverage, counts", "s", cover("counts", "--coverage-counts", *work)),
        ("100,000 lines instrumented, hit or not", "s", cover("large-hits", "./large")),
        ("100,000 lines instrumented, counts", "s",
         cover("large-counts", "--coverage-counts", "./large")),
    ]


def report_trials(scratch: Path, baseline: Path) -> list[Trial]:
    (scratch / "dwarf").mkdir()
    large = large_binary.build_large(scratch / "dwarf")
    reports.write_stacks(scratch / "stacks", 100_000)
    run(baseline, "report", "stacks", "-o", "stacks.pb.gz", cwd=scratch)
    run(baseline, "run", "-q", "-o", "sqlite", "sqlite3", cwd=scratch,
        input=reports.SQL.format(rows=400_000))

    def report(gauge: Callable[..., float], *arguments: str) -> Callable[[Path], float]:
        return lambda sprof: gauge(sprof, "report", "-o", "out", *arguments, cwd=scratch)

    return [
        ("From exit to summary, 200 MB of DWARF", "s",
         lambda sprof: large_binary.delay_and_memory(large, sprof)[0]),
        ("Peak memory for that", "MB",
         lambda sprof: large_binary.delay_and_memory(large, sprof)[1]),
        ("`report --graph` on sqlite3", "s", report(seconds, "--graph", "sqlite")),
        ("`report --graph`, 100,000 stacks: time", "s", report(seconds, "--graph", "stacks.pb.gz")),
        ("`report --graph`, 100,000 stacks: memory", "MB",
         report(reports.peak_megabytes, "--graph", "stacks.pb.gz")),
    ]


def measure(scratch: Path) -> list[Row]:
    if "SPROF_BASELINE" not in os.environ:
        return []
    baseline = Path(os.environ["SPROF_BASELINE"]).resolve()
    name = run(baseline, "--version", cwd=scratch).strip()
    rows = []
    for title, unit, trial in [*recording_trials(scratch), *coverage_trials(scratch),
                               *report_trials(scratch, baseline)]:
        figures = interleave({"new": lambda: trial(SPROF), "old": lambda: trial(baseline)})
        rows.append(Row(title, unit, figures["new"], name, figures["old"], 1))
    return rows
