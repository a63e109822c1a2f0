"""What every benchmark shares: building workloads, interleaved runs, and result rows."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SPROF_BUILD", ROOT / "build"))
SPROF = BUILD / "sprof"

Word = str | Path

RATE = 997
# What the kernel's timer costs by itself: no stack is copied, and nothing is unwound or named.
PERF_WITHOUT_STACKS = f"perf record -q -N -B -o perf.data -e task-clock -F {RATE}".split()


@dataclass
class Figure:
    """Repeated measurements of one thing."""

    values: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    def minus(self, baseline: "Figure") -> "Figure":
        """Turn by turn, so that noise which lasts longer than a turn cancels."""
        return Figure([own - base for own, base in zip(self.values, baseline.values, strict=True)])

    def times(self, factor: float) -> "Figure":
        return Figure([value * factor for value in self.values])


@dataclass
class Row:
    """One line of the table. `goal` is the worst ratio of sprof to the peer that passes."""

    measure: str
    unit: str
    sprof: Figure
    peer_name: str
    peer: Figure
    goal: float | None = None
    more_is_better: bool = False


def run(*command: Word, cwd: Path, input: str = "", statuses: tuple[int, ...] = (0,)) -> str:
    """Runs a command that must succeed, and gives its standard output."""
    result = subprocess.run(
        command, cwd=cwd, input=input, capture_output=True, text=True, errors="replace",
        timeout=1800
    )
    if result.returncode not in statuses:
        raise RuntimeError(f"{command} exited {result.returncode}: {result.stderr}")
    return result.stdout


def seconds(*command: Word, cwd: Path, input: str = "") -> float:
    start = time.perf_counter()
    run(*command, cwd=cwd, input=input)
    return time.perf_counter() - start


def run_for_peak(*command: Word, cwd: Path) -> tuple[str, float]:
    """Its standard output, and the most megabytes that it held."""
    # A child inherits the peak of whoever forked it, so a small program has to do the forking.
    output = run("/usr/bin/time", "-f", "%M", "-o", "peak", *command, cwd=cwd)
    return output, int((cwd / "peak").read_text()) * 1024 / 1e6


def build(source: str, scratch: Path, *flags: str, name: str | None = None) -> Path:
    """Compiles bench/SOURCE at -O2 -g."""
    path = ROOT / "bench" / source
    program = scratch / (name or path.stem)
    compiler = "g++" if path.suffix == ".cpp" else "gcc"
    run(compiler, "-O2", "-g", "-pthread", path, *flags, "-o", program, cwd=scratch)
    return program


def interleave(trials: Mapping[str, Callable[[], float]], rounds: int = 5) -> dict[str, Figure]:
    """Takes turns, so that a noisy minute hits every contender alike."""
    figures = {name: Figure([]) for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            figures[name].values.append(trial())
    return figures
