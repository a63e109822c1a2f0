"""What keeping the time of every sample costs in CPU, memory and file size."""

from functools import partial
from pathlib import Path

from footprint import own_cpu_percent
from measure import BUILD, SPROF, Figure, Row, build, interleave, run, run_for_peak

TIMER = BUILD / "timeline_timer"
RECORDED_SECONDS = 600
HOURS = 24
QUERY = """
WITH RECURSIVE numbers(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM numbers WHERE x < 15000000)
SELECT count(*), sum(x * x % 7) FROM numbers;
"""


def cpu_row(scratch: Path) -> Row:
    """Times cannot be turned off, so their part is measured alone, with checkpoints and file."""
    gaps = build("gaps.c", scratch)

    def percent_for_times() -> float:
        spent = float(run(TIMER, "cost", str(RECORDED_SECONDS), cwd=scratch))
        return spent / RECORDED_SECONDS * 100

    cpu = interleave({"times": percent_for_times,
                      "all": partial(own_cpu_percent, scratch, "perf", gaps, "4.6", "0")})
    return Row("Keeping times for ten minutes, of one core", "%", cpu["times"],
               "all of sprof's CPU", cpu["all"], 0.05)


def memory_row(scratch: Path) -> Row:
    printed, peak = run_for_peak(TIMER, "day", str(HOURS), cwd=scratch)
    resolution = int(printed.split()[0]) / 1e9
    return Row(f"Peak memory for {HOURS} h at 997 Hz on 64 threads, kept to {resolution:.2g} s",
               "MB", Figure([peak]), "the limit", Figure([256]), 1)


def size_row(scratch: Path, clock: str) -> Row:
    def kilobytes() -> float:
        run(SPROF, "run", "-q", "--clock", clock, "--duration", "2", "sqlite3", ":memory:", QUERY,
            cwd=scratch)
        return sum((scratch / name).stat().st_size for name in ["gmon.out", "gmon.out.pb.gz"]) / 1e3

    return Row(f"The files for 2 s of sqlite3, {clock} clock", "kB",
               interleave({"size": kilobytes})["size"], "the limit", Figure([40]), 1)


def measure(scratch: Path) -> list[Row]:
    run("cmake", "--build", BUILD, "--target", "timeline_timer", cwd=scratch)
    return [cpu_row(scratch), memory_row(scratch), size_row(scratch, "perf"),
            size_row(scratch, "ptrace")]
