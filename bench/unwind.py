"""Nanoseconds per frame for the cfi unwinder and for libunwind, on the same snapshot."""

from functools import partial
from pathlib import Path

from measure import BUILD, ROOT, Row, build, interleave, run


def measure(scratch: Path) -> list[Row]:
    run("cmake", "--build", BUILD, "--target", "unwind_timer", cwd=scratch)
    program = build("../tests/programs/unwinding/nested.c", scratch, f"-I{ROOT}/tests/programs")

    def per_frame(method: str) -> float:
        return float(run(BUILD / "unwind_timer", method, program, cwd=scratch))

    times = interleave({method: partial(per_frame, method) for method in ("cfi", "libunwind")})
    return [Row("Unwinding, per frame", "ns", times["cfi"], "libunwind", times["libunwind"], 0.1)]
