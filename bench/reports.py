"""File size and report speed beside perf, adding up many profiles, and growth with size."""

import os
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from measure import SPROF, Figure, Row, Word, interleave, run, run_for_peak, seconds

SQL = """
create table t as
  with recursive n(i) as (select 1 union all select i + 1 from n where i < {rows})
  select i, hex(randomblob(16)) as word from n;
create index by_word on t(word);
select count(*) from t as a join t as b on a.word = b.word;
"""
PERF_RECORD = ["perf", "record", "-q", "-e", "task-clock", "-F", "997", "-m", "4096",
               "--call-graph", "dwarf,65528", "-o", "perf.data"]


def record_two_seconds_of_sqlite(scratch: Path) -> None:
    before = os.times().children_user
    run("sqlite3", cwd=scratch, input=SQL.format(rows=200_000))
    trial = os.times().children_user - before
    script = SQL.format(rows=int(200_000 * 2 / trial))
    run(SPROF, "run", "-q", "sqlite3", cwd=scratch, input=script)
    run(*PERF_RECORD, "sqlite3", cwd=scratch, input=script)


def beside_perf(scratch: Path) -> Iterator[Row]:
    def kilobytes(*names: str) -> Figure:
        return Figure([sum((scratch / name).stat().st_size for name in names) / 1000])

    yield Row("Files for 2 s of sqlite3", "kB", kilobytes("gmon.out", "gmon.out.pb.gz"),
              "perf.data with whole stacks", kilobytes("perf.data"), 1 / 500)
    contests: list[tuple[str, list[str], float]] = [
        ("--graph", [], 1 / 10),
        ("--lines", ["-s", "srcline", "--no-children", "-g", "none"], 1 / 20)]
    for view, options, goal in contests:
        times = interleave({
            "sprof": partial(seconds, SPROF, "report", view, cwd=scratch),
            "perf": partial(seconds, "perf", "report", "--stdio", "-i", "perf.data", *options,
                            cwd=scratch),
        })
        yield Row(f"`report {view}` on that", "ms", times["sprof"].times(1000),
                  f"`{' '.join(['perf report', *options[:2]])}`", times["perf"].times(1000), goal)


def adding_up(scratch: Path) -> Iterator[Row]:
    """Ten recordings stand for a thousand machines; their labels keep the threads apart."""
    script = SQL.format(rows=400_000)
    for rank in range(10):
        run(SPROF, "run", "-q", "-o", f"rank{rank}", "--label", f"rank={rank}", "sqlite3",
            cwd=scratch, input=script)
    files = [f"rank{number % 10}" for number in range(1000)]
    times = interleave({"sprof": partial(seconds, SPROF, "report", *files, cwd=scratch)})
    yield Row("Adding up 1,000 sqlite3 profiles", "s", times["sprof"], "the limit", Figure([5]), 1)


def write_stacks(path: Path, count: int) -> None:
    """Distinct stacks, 20 deep, over 5,000 functions; the last ten frames are rarely shared."""
    generator = random.Random(count)
    with path.open("w") as file:
        for _ in range(count):
            function, frames = 0, []
            for depth in range(20):
                function = (function * 31 + 1 + generator.randrange(2 if depth < 10 else 5)) % 5000
                frames.append(f"function_{function}")
            file.write(f"{';'.join(frames)} {generator.randrange(1000, 9000)}\n")


def peak_megabytes(*command: Word, cwd: Path) -> float:
    return run_for_peak(*command, cwd=cwd)[1]


def growth(scratch: Path) -> Iterator[Row]:
    for count in (10_000, 100_000):
        write_stacks(scratch / "stacks", count)
        run(SPROF, "report", "stacks", "-o", f"{count}.pb.gz", cwd=scratch)
    gauges: list[tuple[str, str, Callable[..., float]]] = [
        ("time", "s", seconds), ("memory", "MB", peak_megabytes)]
    for title in ("--flat", "--graph", "--format html"):
        for what, unit, gauge in gauges:
            figures = interleave({
                size: partial(gauge, SPROF, "report", *title.split(), "-o", "out", f"{size}.pb.gz",
                              cwd=scratch) for size in ("10000", "100000")})
            yield Row(f"`report {title}`, 100,000 stacks: {what}", unit, figures["100000"],
                      "10,000 stacks", figures["10000"], 12)


def measure(scratch: Path) -> list[Row]:
    record_two_seconds_of_sqlite(scratch)
    return [*beside_perf(scratch), *adding_up(scratch), *growth(scratch)]
