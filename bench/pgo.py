"""What a build gains from our profile, beside the compiler's own instrumented one; and what
counting blocks costs. Each program is trained on a smaller input than it is judged on."""

import os
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import BUILD, ROOT, SPROF, Figure, Row, Word, interleave, run, seconds

SOURCES = BUILD / "bench-sources"  # scripts/bench unpacks them.
# This valgrind cannot read clang's DWARF 5.
CLANG = ["-O2", "-gdwarf-4", "-fdebug-info-for-profiling"]
GCC = ["-O2", "-g"]
INFER = ["-mllvm", "-sample-profile-use-profi"]
TRUST = ["-fprofile-sample-accurate", *INFER]


@dataclass
class Program:
    name: str
    clang: str
    gcc: str
    sources: list[Word]
    training: list[str]
    work: list[str]


def programs() -> list[Program]:
    sqlite, pugixml = next(SOURCES.glob("sqlite3-*/")), next(SOURCES.glob("pugixml-*/")) / "src"
    if not (sqlite / "sqlite3.c").exists():
        run("./configure", "--disable-tcl", cwd=sqlite)
        run("make", "sqlite3.c", cwd=sqlite)
    speedtest = ["--memdb", "--verify", "--size"]
    return [
        Program("SQLite", "clang", "gcc",
                [f"-I{sqlite}", "-w", sqlite / "sqlite3.c", sqlite / "test/speedtest1.c", "-lm"],
                [*speedtest, "10"], [*speedtest, "25"]),
        Program("pugixml", "clang++", "g++",
                [f"-I{pugixml}", "-DNDEBUG", pugixml / "pugixml.cpp", ROOT / "bench/xml_work.cpp"],
                ["4000"], ["10000"]),
    ]


def compile_all(program: Program, scratch: Path, builds: Mapping[str, list[str]]) -> None:
    def compile_one(name: str) -> None:
        run(*builds[name], *program.sources, "-o", name, cwd=scratch)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, builds))


def make_builds(program: Program, scratch: Path) -> None:
    clang, gcc = [program.clang, *CLANG], [program.gcc, *GCC]
    compile_all(program, scratch, {"clang": clang, "gcc": gcc,
                                   "instrumented": [program.clang, "-O2", "-fprofile-generate=."]})
    run("./instrumented", *program.training, cwd=scratch)
    run("llvm-profdata", "merge", *scratch.glob("*.profraw"), "-o", "own.profdata", cwd=scratch)
    for profile, build, options, format in [
        ("blocks.prof", "./clang", ["-F0", "--blocks"], "llvm-sample"),
        ("samples.prof", "./clang", ["-F", "10000", "--unwind", "none"], "llvm-sample"),
        ("blocks.afdo", "./gcc", ["-F0", "--blocks"], "gcc-afdo"),
    ]:
        run(SPROF, "run", "-q", *options, build, *program.training, cwd=scratch)
        run(SPROF, "report", "--format", format, "-o", profile, cwd=scratch)
    compile_all(program, scratch, {
        "clang-own": [*clang, "-fprofile-use=own.profdata"],
        "clang-blocks": [*clang, "-fprofile-sample-use=blocks.prof", *TRUST],
        "clang-samples": [*clang, "-fprofile-sample-use=samples.prof", *INFER],
        "gcc-blocks": [*gcc, "-fauto-profile=blocks.afdo"]})


def instructions(program: Program, scratch: Path, build: str) -> float:
    """In millions, by valgrind, so that sprof does not judge itself."""
    output = run("valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts",
                 f"./{build}", *program.work, cwd=scratch)
    expected = run("./clang", *program.work, cwd=scratch)
    if output.splitlines()[-1] != expected.splitlines()[-1]:
        raise RuntimeError(f"the build {build} of {program.name} gives another result")
    return int(re.findall(r"^summary: (\d+)", (scratch / "counts").read_text(), re.M)[0]) / 1e6


def gains(program: Program, scratch: Path) -> list[Row]:
    builds = ["clang", "clang-own", "clang-blocks", "clang-samples", "gcc", "gcc-blocks"]
    counts = {build: instructions(program, scratch, build) for build in builds}
    trials = {build: partial(seconds, f"./{build}", *program.work, cwd=scratch) for build in builds}
    trials["counted"] = partial(seconds, SPROF, "run", "-q", "-F0", "--blocks", "./clang",
                                *program.work, cwd=scratch)
    times = interleave(trials, rounds=11)

    def saved(build: str) -> Figure:
        return Figure([100 * (1 - counts[build] / counts[build.split("-")[0]])])

    name, own = program.name, "instrumented PGO"
    return [
        Row(f"{name} under --blocks, files written", "s", times["counted"], "native",
            times["clang"], 3),
        Row(f"{name}: instructions saved by clang, from blocks", "%", saved("clang-blocks"), own,
            saved("clang-own"), 0.85, more_is_better=True),
        Row(f"{name}: the same, from samples", "%", saved("clang-samples"), own,
            saved("clang-own")),
        Row(f"{name}: instructions, gcc from blocks", "million", Figure([counts["gcc-blocks"]]),
            "gcc -O2", Figure([counts["gcc"]])),
        Row(f"{name}: run time, clang from blocks", "s", times["clang-blocks"], "clang -O2",
            times["clang"]),
        Row(f"{name}: run time, clang from blocks", "s", times["clang-blocks"], own,
            times["clang-own"]),
        Row(f"{name}: run time, clang from samples", "s", times["clang-samples"], "clang -O2",
            times["clang"]),
        Row(f"{name}: run time, gcc from blocks", "s", times["gcc-blocks"], "gcc -O2",
            times["gcc"]),
    ]


def measure(scratch: Path) -> list[Row]:
    rows = []
    for program in programs():
        (scratch / program.name).mkdir()
        make_builds(program, scratch / program.name)
        rows += gains(program, scratch / program.name)
    return rows
