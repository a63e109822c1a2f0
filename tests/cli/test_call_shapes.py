"""Programs that probes could break: each checks itself, and says how often it called what."""

import itertools

import pytest
from harness import FULL, expected_calls

PROGRAMS = ["shapes.c", "unwinding.cpp", "stack_switches.c", "family.c", "own_traps.c",
            "interrupted.c"]
COMPILERS = {"gcc": ("gcc", "g++"), "clang": ("clang", "clang++")}
MODES = list(itertools.product(["auto", "jump", "breakpoint"], ["--calls", "--time"]))
if FULL:
    BUILDS = list(itertools.product(COMPILERS, ["-O0", "-O1", "-O2", "-O3", "-Os"]))
else:
    BUILDS = [("gcc", "-O2"), ("clang", "-O0")]

# Nothing but a breakpoint is safe on these.
NO_ROOM = {("packed_one_byte", "--calls", "-m64"), ("packed_one_byte", "--time", "-m64"),
           ("packed_one_byte", "--calls", "-m32"), ("packed_one_byte", "--time", "-m32"),
           ("reads_own_data", "--time", "-m64")}


@pytest.mark.parametrize("compiler, level", BUILDS)
@pytest.mark.parametrize("source", PROGRAMS)
def test_program_is_unharmed_and_counted_exactly(box, bits, source, compiler, level):
    program = box.build(f"probes/{source}", bits, level, "-fomit-frame-pointer",
                        compiler=COMPILERS[compiler][source.endswith(".cpp")])
    for probe, option in MODES:
        if probe == "auto" and source != "shapes.c" and not FULL:
            continue
        if probe == "jump" and level == "-Os":
            continue  # With no padding at all, a lone `ret` often needs a breakpoint.
        result = box.sprof("run", "-F0", "--probe", probe, option, "*", program)
        report = box.report()
        for name, calls in expected_calls(result.stdout).items():
            if probe == "jump" and (name, option, bits) in NO_ROOM:
                assert name in result.stderr and "no room for a jump" in result.stderr
                continue
            function = report.function(name)
            assert function["calls"] == calls, (name, probe, option, result.stderr)
            assert function["exits"] == (calls if option == "--time" else None), (name, probe)


@pytest.mark.parametrize("source", PROGRAMS)
def test_program_is_unharmed_by_counting_its_blocks_and_libc(box, bits, source):
    program = box.build(f"probes/{source}", bits, "-O2", "-fomit-frame-pointer",
                        compiler=COMPILERS["gcc"][source.endswith(".cpp")])
    result = box.sprof("run", "--blocks", "--blocks-library", "*", "--calls", "*", program)
    report = box.report()
    expected = expected_calls(result.stdout)
    assert {name: report.function(name)["calls"] for name in expected} == expected
    assert report.function("main")["instructions"] > 0 and not report.summary["incomplete"]


@pytest.mark.parametrize("flags", [["-static"], ["-no-pie", "-fno-pie"], ["-fuse-ld=lld"],
                                   ["-O1", "-fcf-protection"], ["-O0"]], ids=" ".join)
def test_other_ways_to_build(box, bits, flags):
    program = box.build("probes/shapes.c", bits, *flags)
    result = box.sprof("run", "-F0", "--time", "*", program)
    report = box.report()
    for name, calls in expected_calls(result.stdout).items():
        assert report.function(name)["calls"] == report.function(name)["exits"] == calls, name


@pytest.mark.parametrize("option", ["--calls", "--time"])
def test_threads_and_a_fork_race_on_one_function(box, bits, option):
    program = box.build("probes/family.c", bits)
    result = box.sprof("run", "-F0", option, "work", program, 300000)
    work = box.report().function("work")
    assert work["calls"] == expected_calls(result.stdout)["work"]
    assert work["exits"] in (None, work["calls"])


@pytest.mark.parametrize("probe", ["jump", "breakpoint"])
def test_unfollowed_children_run_clean(box, bits, probe):
    program = box.build("probes/family.c", bits)
    box.sprof("run", "-F0", "--no-follow", "--probe", probe, "--time", "work", program)
    # The child of a vfork shares the parent's probes until it ends.
    assert box.report().function("work")["calls"] == 5 * 200 + 3 + 1


@pytest.mark.parametrize("probe, option", [("auto", "--time"), ("breakpoint", "--calls")])
@pytest.mark.parametrize("source", ["signal_edges.c", "moving_text.c"])
def test_programs_that_meddle_with_signals_and_code(box, bits, source, probe, option):
    program = box.build(f"probes/{source}", bits)
    result = box.sprof("run", "-F0", "--probe", probe, option, "*", program)
    report = box.report()
    for name, calls in expected_calls(result.stdout).items():
        assert report.function(name)["calls"] == calls, name


@pytest.mark.parametrize("probe", ["auto", "breakpoint"])
def test_data_among_code_is_left_alone(box, bits, probe):
    program = box.build("probes/code_and_data.c", bits)
    summary = box.sprof("run", "-F0", "--probe", probe, "--time", "*", program).stderr
    assert "refused calls_over_data, has_table_inside: not all of its returns" in summary
    assert box.report().function("after_data")["exits"] == 1


def test_threads_that_share_a_thread_pointer_are_unharmed_and_counted(box, bits):
    result = box.sprof("run", "-F0", "--time", "work", box.build("probes/raw_threads.c", bits))
    assert box.report().function("work")["calls"] == expected_calls(result.stdout)["work"]


def test_the_arc_table_grows(box, bits):
    program = box.build("probes/many_sites.c", bits)
    result = box.sprof("run", "-F0", "--calls", "popular", program)
    assert "overflow" not in result.stderr
    [arc] = [arc for arc in box.report().json["arcs"] if arc["callee"] == "popular"]
    assert (arc["caller"], arc["calls"]) == ("calls_from_everywhere", 140000)


def test_popping_arguments_is_not_taken_for_a_jump_table(box):
    result = box.sprof("run", "-F0", "--calls", "*", box.build("probes/popped_arguments.c", "-m32"))
    assert "as data" not in result.stderr
    assert box.report().function("bystander")["calls"] == expected_calls(result.stdout)["bystander"]
