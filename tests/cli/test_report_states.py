"""Waiting for a CPU, kernel time and gaps in wall time, on profiles whose every figure is known."""

import re

import pytest
from made_profiles import MEASURES, MS, MadeProfile, service_profile
from pytest import approx
from report_tools import VIEWS, rows, weights

HEADER = ["sprof.format=1", "sprof.clock=perf", "sprof.frequency=1000"]
WALL = [*MEASURES, ("wall", "nanoseconds")]
USER, KERNEL, QUEUED = {"main;work": 100}, {"main;write": 50}, {"main;work;[waiting for CPU]": 400}
ASLEEP, SYSTEM = {"main;[syscall read]": 250}, {"[unsampled system time]": 200}


@pytest.fixture
def starved(box):
    profile = MadeProfile(measures=WALL, comments=HEADER)
    for state, stacks in ("", USER), ("kernel", KERNEL), ("runnable", QUEUED), ("waiting", ASLEEP):
        (stack, time), = stacks.items()
        profile.add(stack, {"tid": 1, "sprof.state": state}, samples=time, wall=time * MS,
                    cpu=time * MS if state in ("", "kernel") else 0)
    profile.add("[unsampled system time]", {"sprof.kind": "gap"}, cpu=200 * MS, wall=200 * MS)
    box.sprof("report", profile.save(box.path / "made"), "-o", "starved.pb.gz")
    return "starved.pb.gz"


def test_waiting_for_a_cpu_is_neither_cpu_time_nor_sleep(box, starved):
    report = box.report(starved)
    figures = ["self_seconds", "total_seconds", "runnable_seconds", "waiting_seconds"]
    assert [report.function("work")[key] for key in figures] == [0.1, 0.5, 0.4, 0]
    assert (report.summary["runnable_seconds"], report.summary["waiting_seconds"]) == (0.4, 0.25)
    as_cpu = box.report(starved, "--sample-type", "cpu")
    assert [as_cpu.function("work")[key] for key in figures] == [0.1, 0.1, None, None]
    assert as_cpu.summary["samples"] == 150
    box.sprof("report", starved, "--format", "gmon", "-o", "wall.gmon")
    box.sprof("report", starved, "--sample-type", "cpu", "-o", "cpu.gmon")
    assert (box.path / "wall.gmon").read_bytes() == (box.path / "cpu.gmon").read_bytes()
    top = box.run("go", "tool", "pprof", "-top", "-tagfocus=sprof.state=runnable", starved).stdout
    assert re.search(r"400ms +40.00% .* \[waiting for CPU\]", top)


def test_the_views_say_that_it_was_starved(box, starved):
    text = box.sprof("report", starved, "--flat", "--threads").stdout
    assert ("0.800s of wall time (0.150s running, 0.400s waiting for a CPU, 0.250s waiting) and "
            "0.200s unsampled") in text
    assert "note: threads spent 400ms ready to run but waiting for a CPU" in text
    in_kernel, runnable, waiting = "0.000s", "0.400s", "0.000s"
    assert ["0.100s", "10.0%", "0.500s", "50.0%", in_kernel, runnable, waiting, "work",
            "app"] in rows(text)
    assert ["0.800s", "80.0%", "0.150s", "0.400s", "0.250s"] in [row[:5] for row in rows(text)]


@pytest.mark.parametrize("options, expected", [
    (["--state", "running"], USER | KERNEL | QUEUED | SYSTEM), (["--state", "waiting"], ASLEEP),
    (["--state", "user"], USER), (["--state", "kernel"], KERNEL | SYSTEM),
    (["--state", "runnable"], QUEUED), (["--module", "app"], USER | KERNEL | QUEUED | ASLEEP)])
def test_states(box, starved, options, expected):
    assert weights(box, starved, *options) == expected


def test_none_is_not_the_same_as_not_measured(box):
    for comments, expected in ([], None), (["sprof.runnable=1"], 0):
        profile = MadeProfile(measures=WALL, comments=HEADER + comments)
        profile.add("main", samples=1, cpu=MS, wall=MS).save(box.path / "calm")
        assert box.report("calm").function("main")["runnable_seconds"] == expected


@pytest.mark.parametrize("state, option", [
    ("user", "--clock perf"), ("kernel", "--clock perf"), ("runnable", "--wall")])
def test_a_state_that_was_not_recorded_names_the_option(box, state, option):
    service_profile(comments=["sprof.format=1", "sprof.clock=ptrace"]).save(box.path / "cpu")
    assert option in box.sprof("report", "cpu", "--state", state, status=1).stderr


def test_every_view_shows_the_gaps_in_wall_time(box):
    profile = MadeProfile(measures=WALL, comments=HEADER).add("main", samples=1, cpu=MS, wall=MS)
    profile.add("[unsampled]", {"sprof.kind": "gap"}, wall=999 * MS).save(box.path / "gap")
    for view in VIEWS[:5]:
        text = box.sprof("report", "gap", view).stdout
        assert re.search(r"^ *0\.999s .*\[unsampled\]", text, re.M), view
        assert "0.001s running" in text and "0.999s waiting" not in text  # Nobody saw it wait.
    for form in ("dot", "callgrind", "speedscope", "folded"):
        assert "[unsampled]" in box.sprof("report", "gap", "--format", form).stdout
    assert "<title>[unsampled] (0.999s" in box.sprof("report", "gap", "--format=svg").stdout
    assert box.report("gap").summary["unsampled_seconds"] == approx(0.999)
