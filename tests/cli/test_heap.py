"""--heap: what it counts, exactly and by sampling."""

import json
import math
import re
import statistics

import pytest
from harness import FULL, PROGRAMS, in_one_line
from heap_tools import (DECLARED, EXACT, build, by_caller, check_exact, declared, recorded,
                        require_library, stacks)

MIB = 1 << 20
INTERVAL = 512 << 10

# The compiler, the library that it takes, and the flags that link it.
ALLOCATORS = {
    "glibc": (None, "libc.so", []),
    "glibc-static": (None, "libc.a", ["-static"]),
    "musl": ("musl-gcc", None, []),
    "musl-static": ("musl-gcc", None, ["-static"]),
    "jemalloc": (None, "libjemalloc.so", ["-ljemalloc"]),
    "jemalloc-linked-in": (None, "libjemalloc_pic.a", ["-ljemalloc_pic", "-lm", "-lstdc++"]),
    "tcmalloc": (None, "libtcmalloc_minimal.so", ["-ltcmalloc_minimal"]),
    "tcmalloc-linked-in": (None, "libtcmalloc_minimal.a",
                           ["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"]),
    "mimalloc": (None, "libmimalloc.so", ["-lmimalloc"]),
}
BUILDS = [(name, "-m64") for name in ALLOCATORS] + [("glibc", "-m32"), ("glibc-static", "-m32")]


def build_with(box, source, allocator, bits):
    compiler, library, flags = ALLOCATORS[allocator]
    if library:
        require_library(bits, library)
    return build(box, source, bits, *flags, compiler=compiler)


@pytest.mark.parametrize("allocator, bits", BUILDS)
def test_every_form_in_c_counts_once(box, allocator, bits):
    box.drop_privileges()
    check_exact(box, build_with(box, "forms.c", allocator, bits), "everything")
    assert not box.report().summary["incomplete"]
    # Neither the allocator's own mappings nor the stacks of threads are among these.
    assert by_caller(box, "mmap_space") == {"map": 15 * MIB, "grow_mapping": 5 * MIB}
    assert by_caller(box, "mmap_inuse_space") == {"map": 6 * MIB, "grow_mapping": 5 * MIB}
    [frames] = [frames for frames, _ in stacks(box, "alloc_space") if "with_calloc" in frames]
    assert "main" in frames and frames[0] != "[truncated]"


@pytest.mark.parametrize("allocator, bits", [each for each in BUILDS if "musl" not in each[0]])
def test_every_form_of_new_counts_once(box, allocator, bits):
    # Debian's mimalloc is built as C, and aborts where the others throw.
    arguments = ["without exceptions"] if allocator == "mimalloc" else []
    check_exact(box, build_with(box, "operators.cpp", allocator, bits), *arguments)


def test_rusts_default_allocator(box):
    box.run("rustc", "-O", "-g", PROGRAMS / "heap/layouts.rs")
    truth = declared(box.sprof("run", *EXACT, "./layouts").stdout)["with_layouts"]
    inside = [[row for row in stacks(box, measure) if "with_layouts" in row[0]]
              for measure in DECLARED]
    assert [sum(amount for _, amount in rows) for rows in inside] == truth
    assert not any("__r" in frames[-1] for frames, _ in inside[0])


def test_the_peak(box, bits):
    box.sprof("run", *EXACT, build(box, "forms.c", bits), "peak")
    assert by_caller(box, "peak_space") == {"throughout": 1000, "at_the_peak": 70000}
    assert by_caller(box, "inuse_space") == {"throughout": 1000, "after_the_peak": 20000}


def test_every_view_and_format_has_each_measure(box):
    summary = box.sprof("run", *EXACT, build(box, "forms.c", "-g"), "peak").stderr
    allocated, held = summary.split("of inuse_space")
    assert "at_the_peak" in allocated and "after_the_peak" in held and "at_the_peak" not in held
    for measure in [*DECLARED, "peak_space"]:
        amounts = by_caller(box, measure)
        total = sum(amounts.values())

        def report(*options):
            return box.sprof("report", "--sample-type", measure, *options).stdout

        rows = json.loads(report("--lines", "--format", "json"))
        assert sum(row["value"] for row in rows["threads"]) == rows["summary"]["value"] == total
        assert sum(row["self_value"] for row in rows["lines"]) == total
        assert [arc["value"] for arc in rows["arcs"] if arc["callee"] == "throughout"] == [
            amounts["throughout"]]
        assert f"desc: Value: {measure}\n" in report("--format", "callgrind")
        assert report("--flat", "--graph", "--tree", "--lines").count("throughout") >= 4


def test_estimates_come_with_their_errors(box):
    """The error is itself an estimate, from 200 samples or more: good to 4%, and held to 25%."""
    truth, _ = sample_mixture(box, build(box, "volumes.c"), 1)
    report = box.report()
    for name, (size, blocks, *_) in truth.items():
        expected = size * relative_error(size / blocks, blocks)
        if size / blocks < INTERVAL:
            assert report.function(name)["self_error"] == pytest.approx(expected, rel=0.25), name
    for format in ["text", "html", "svg", "dot", "callgrind", "speedscope"]:
        assert "estimate, with a standard error" in box.sprof("report", "--format", format).stdout
    for view in ["--flat", "--lines", "--threads"]:
        assert "+-" in box.sprof("report", view).stdout


def test_beside_time_samples_and_other_probes(box, bits):
    program = build(box, "forms.c", bits)
    others = ["--time", "with_*", "--time", "*alloc@libc*", "--coverage", "lines"]
    result = box.sprof("run", "--heap", "--heap-interval", 1, *others, program, "forms")
    truth = declared(result.stdout)
    assert recorded(box, truth) == truth
    assert box.report().function("calloc")["calls"] >= 2


def totals_by_valgrind(box, *command, input=None):
    options = ["--run-libc-freeres=no", "--run-cxx-freeres=no", "--undef-value-errors=no"]
    errors = box.run("valgrind", *options, *command, input=input).stderr.replace(",", "")
    blocks, size = re.search(r"usage: (\d+) allocs \d+ frees (\d+) bytes", errors).groups()
    kept_size, kept_blocks = re.search(r"at exit: (\d+) bytes in (\d+) blocks", errors).groups()
    return [int(size), int(blocks), int(kept_size), int(kept_blocks)]


def totals(box):
    return [sum(by_caller(box, measure).values()) for measure in DECLARED]


def test_totals_equal_valgrinds(box):
    program = build(box, "forms.c")
    box.sprof("run", *EXACT, program, "forms")
    assert totals(box) == totals_by_valgrind(box, program, "forms")


@pytest.mark.skipif(not FULL, reason="slow; SPROF_FULL runs it")
@pytest.mark.timeout(600)
def test_totals_of_sqlite_equal_valgrinds(box):
    script = (PROGRAMS / "probes/workload.sql").read_text()
    box.sprof("run", *EXACT, "sqlite3", input=script, timeout=500)
    assert totals(box) == totals_by_valgrind(box, "sqlite3", input=script)


def sample_mixture(box, program, seed):
    env = {"SPROF_HEAP_SEED": str(seed)}
    result = box.sprof("run", "-F", 0, "--heap", program, "mixture", env=env)
    assert "widened" not in result.stderr
    truth = declared(result.stdout)
    return truth, recorded(box, truth)


def relative_error(size, blocks):
    """One standard error of what is estimated from this many blocks of one size."""
    chance = -math.expm1(-size / INTERVAL)
    return math.sqrt((1 - chance) / chance / blocks)


def test_sampled_figures_are_within_their_errors(box, bits):
    """Stacks land anywhere, so a seed fixes nothing for sure. Each figure strays by over five
    standard errors once in a million runs."""
    truth, found = sample_mixture(box, build(box, "volumes.c", bits), 1)
    for name, figures in truth.items():
        size = figures[0] / figures[1]
        errors = [relative_error(size, blocks) if blocks else 0 for blocks in figures[1::2]]
        for index, (true, estimate) in enumerate(zip(figures, found[name])):
            assert estimate == pytest.approx(true, rel=5 * errors[index // 2]), (name, index)


@pytest.mark.skipif(not FULL, reason="slow; SPROF_FULL runs it")
def test_fifty_runs_show_no_bias(box):
    """The mean of a stack has a standard error of 1%, and that of all stacks 0.4%."""
    program = build(box, "volumes.c")
    ratios, misses = {}, 0
    for seed in range(50):
        truth, found = sample_mixture(box, program, seed)
        for name, (size, blocks, *_) in truth.items():
            ratios.setdefault(name, []).append(found[name][0] / size)
            misses += abs(ratios[name][-1] - 1) > 3 * relative_error(size / blocks, blocks)
    means = {name: statistics.mean(values) for name, values in ratios.items()}
    print(means, misses)
    assert statistics.mean(means.values()) == pytest.approx(1, abs=0.02)
    assert all(mean == pytest.approx(1, abs=0.04) for mean in means.values())
    assert misses <= 6  # Of 300, among which 0.8 are to be expected.


def test_a_loop_over_large_blocks_widens_only_their_interval(box, bits):
    result = box.sprof("run", "-F", 0, "--heap", build(box, "volumes.c", bits), "buffers")
    assert re.search(r"up to \d+ GiB for blocks from 1 MiB to 16 MiB;", in_one_line(result.stderr))
    truth = declared(result.stdout)
    assert by_caller(box, "inuse_space")["leak"] == pytest.approx(
        truth["leak"][2], rel=5 * relative_error(2000, truth["leak"][3]))
    # The widest hundred samples make up most of the sum, so its standard error is about 10%.
    assert by_caller(box, "alloc_space")["buffer"] == pytest.approx(truth["buffer"][0], rel=0.5)
    assert by_caller(box, "peak_space")["buffer"] <= 2 * MIB


def test_a_given_interval_is_never_widened(box):
    program = build(box, "volumes.c")
    result = box.sprof("run", "-F", 0, "--heap", "--heap-interval", "512k", program, "few_buffers")
    assert "widened" not in result.stderr
    assert by_caller(box, "alloc_objects")["buffer"] == pytest.approx(
        5000, rel=5 * relative_error(MIB, 5000))
