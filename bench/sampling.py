"""What a sample costs the target, as the target itself sees it."""

from functools import partial
from pathlib import Path

from measure import PERF_WITHOUT_STACKS, RATE, SPROF, Figure, Row, Word, build, interleave, run

SECONDS = 1.5  # Past the first checkpoint.
ROUNDS = 7


def measure(scratch: Path) -> list[Row]:
    gaps = build("gaps.c", scratch)

    def lost(observer: list[Word], idle_threads: int = 0) -> float:
        output = run(*observer, gaps, str(SECONDS), str(idle_threads), cwd=scratch)
        return SECONDS - float(output.split()[0])

    def sprof(clock: str) -> list[Word]:
        return [SPROF, "run", "-q", "--clock", clock, "-F", str(RATE)]

    clocks = ["perf", "ptrace"]
    figures = interleave(
        {
            "dwarf": partial(lost, [*PERF_WITHOUT_STACKS, "--call-graph", "dwarf,65528"]),
            "floor": partial(lost, [*PERF_WITHOUT_STACKS]),
            "alone": partial(lost, []),
            **{clock: partial(lost, sprof(clock)) for clock in clocks},
            **{f"{clock} idle": partial(lost, sprof(clock), 1000) for clock in clocks},
            "bare": partial(lost, [build("bare_tracer.c", scratch)]),
        },
        ROUNDS,
    )

    def per_sample(name: str) -> Figure:
        return figures[name].minus(figures["alone"]).times(1e6 / (RATE * SECONDS))

    def time_for_work(name: str) -> Figure:
        return Figure([1000 * SECONDS / (SECONDS - value) for value in figures[name].values])

    dwarf, floor = "perf --call-graph dwarf,65528", "perf without stacks"
    perf_clock, ptrace_clock = (f"Time lost per sample, {clock} clock" for clock in clocks)
    return [
        Row(perf_clock, "µs", per_sample("perf"), dwarf, per_sample("dwarf"), 1),
        Row(perf_clock, "µs", per_sample("perf"), floor, per_sample("floor"), 1.5),
        Row(ptrace_clock, "µs", per_sample("ptrace"), dwarf, per_sample("dwarf")),
        Row(ptrace_clock, "µs", per_sample("ptrace"), floor, per_sample("floor"), 3),
        Row(ptrace_clock, "µs", per_sample("ptrace"), "a bare ptrace loop", per_sample("bare")),
        *(
            Row(
                f"A second of work beside 1,000 idle threads, {clock} clock",
                "ms",
                time_for_work(f"{clock} idle"),
                "the same without them",
                time_for_work(clock),
                1.01,
            )
            for clock in clocks
        ),
    ]
