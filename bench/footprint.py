"""What sprof itself uses: CPU, memory, and time to start and finish."""

import json
import os
import re
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from measure import (PERF_WITHOUT_STACKS, SPROF, Figure, Row, Word, build, interleave, run,
                     run_for_peak, seconds)

PROCESSES = 1000
BUSY_PYTHON = """
import json, time
end = time.monotonic() + 4.8
while time.monotonic() < end:
    json.loads(json.dumps([1, 2, {"three": 3}]))
"""


def worker_of(front_end: int) -> Path:
    children = Path(f"/proc/{front_end}/task/{front_end}/children").read_text().split()
    folders = (Path(f"/proc/{child}") for child in children)
    return next(each for each in folders if (each / "comm").read_text() == "sprof-worker\n")


def cpu_seconds(process: Path) -> float:
    """Of its threads, and of the checkpoint writers that it has reaped."""
    threads = sum(int(f.read_text().split()[0]) for f in process.glob("task/*/schedstat"))
    reaped = (process / "stat").read_text().rpartition(")")[2].split()[13:15]
    return threads / 1e9 + sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")


def own_cpu_percent(scratch: Path, clock: str, *target: Word, sprof: Path = SPROF,
                    start: float = 1.5, length: float = 3) -> float:
    command: list[Word] = [sprof, "run", "-q", "--clock", clock, *target]
    with subprocess.Popen(command, cwd=scratch, stdout=subprocess.DEVNULL) as front_end:
        time.sleep(start)
        worker = worker_of(front_end.pid)
        before = cpu_seconds(worker)
        time.sleep(length)
        return (cpu_seconds(worker) - before) / length * 100


def peak_megabytes(gaps: Path, length: int) -> float:
    return run_for_peak(SPROF, "run", "-q", gaps, str(length), "0", cwd=gaps.parent)[1]


def losses_at_10_khz(gaps: Path) -> list[Row]:
    """perf copies no stack here, so what it loses is the kernel's doing."""
    scratch = gaps.parent
    busy: list[Word] = [gaps, "2", "0", str(len(os.sched_getaffinity(0)) - 1)]
    taken = Figure([])

    def lost_by_sprof() -> float:
        run(SPROF, "run", "-q", "-F", "10000", *busy, cwd=scratch)
        summary = json.loads(run(SPROF, "report", "--format", "json", cwd=scratch))["summary"]
        taken.values.append(summary["samples"])
        return float(summary["lost_samples"])

    def lost_by_perf() -> float:
        run(*PERF_WITHOUT_STACKS, "-F", "10000", *busy, cwd=scratch)
        counts = re.findall(r"LOST_SAMPLES events: +(\d+)$",
                            run("perf", "report", "-i", "perf.data", "--stats", cwd=scratch), re.M)
        return float(sum(map(int, counts)))

    lost = interleave({"sprof": lost_by_sprof, "perf": lost_by_perf})
    what = "Lost at 10 kHz, all cores busy"
    return [Row(what, "samples", lost["sprof"], "taken", taken, 0),
            Row(what, "samples", lost["sprof"], "lost by perf without stacks", lost["perf"])]


def write_makefile(scratch: Path, processes: int) -> list[str]:
    """Gives the command. Each rule runs the compiler driver, the compiler and the assembler."""
    (scratch / "unit.c").write_text("int unit(int x) { return x * 3; }\n")
    targets = " ".join(f"t{index}" for index in range(processes // 3))
    rules = f"all: {targets}\n{targets}:\n\t@gcc -c unit.c -o /dev/null\n"
    (scratch / "Makefile").write_text(rules)
    return ["make", f"-j{os.cpu_count()}"]


def parallel_build(scratch: Path) -> list[Row]:
    make = write_makefile(scratch, PROCESSES)
    timed: list[Word] = ["/usr/bin/time", "-f", "%e", "-o", "elapsed", *make]

    def under_perf() -> float:
        """Less perf's own start and end, which take a second."""
        run(*PERF_WITHOUT_STACKS, *timed, cwd=scratch)
        return float((scratch / "elapsed").read_text())

    figures = interleave({"plain": partial(seconds, *make, cwd=scratch),
                          "sprof": partial(seconds, SPROF, "run", "-q", *make, cwd=scratch),
                          "perf": under_perf})
    what = f"A parallel build of {PROCESSES:,} processes"
    return [Row(what, "s", figures["sprof"], "unobserved", figures["plain"], 1.05),
            Row(what, "s", figures["sprof"], "perf without stacks", figures["perf"])]


def measure(scratch: Path) -> list[Row]:
    gaps = build("gaps.c", scratch)
    core = Figure([100])
    bare_tracer = build("bare_tracer.c", scratch)
    cpu = interleave({
        **{clock: partial(own_cpu_percent, scratch, clock, gaps, "4.7", "0")
           for clock in ["perf", "ptrace"]},
        "python3": partial(own_cpu_percent, scratch, "perf", "--no-python", sys.executable, "-c",
                           BUSY_PYTHON),
        "bare": lambda: float(run(bare_tracer, gaps, "3", "0", cwd=scratch).split()[1]),
    })
    memory = interleave({str(n): partial(peak_megabytes, gaps, n) for n in [1, 10]}, rounds=1)
    start = interleave(
        {
            "sprof": partial(seconds, SPROF, "run", "true", cwd=scratch),
            "perf": partial(seconds, "perf", "record", "-o", "perf.data", "true", cwd=scratch),
        }
    )
    return [
        Row("sprof's own CPU, perf clock", "%", cpu["perf"], "one core", core, 0.02),
        Row("The same, on python3's varied stacks", "%", cpu["python3"], "one core", core, 0.02),
        Row("sprof's own CPU, ptrace clock", "%", cpu["ptrace"], "one core", core, 0.05),
        Row("sprof's own CPU, ptrace clock", "%", cpu["ptrace"], "a bare ptrace loop", cpu["bare"]),
        *losses_at_10_khz(gaps),
        Row("Peak memory of a 10 s recording", "MB", memory["10"], "one of 1 s", memory["1"], 1.5),
        Row("`run true`, files written", "s", start["sprof"], "perf record", start["perf"], 0.05),
        *parallel_build(scratch),
    ]
