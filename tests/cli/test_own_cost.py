"""What sprof does and says about its own cost: the lowered rate, time held stopped, progress."""

import os
import pty
import re

import pytest
from made_profiles import MadeProfile

ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]


def test_the_ptrace_clock_lowers_its_rate_when_no_cpu_is_free(box, bits):
    box.drop_privileges()
    box.prefix = ONE_CPU
    program = box.build("split.c", bits)
    note = box.sprof("run", "--clock", "ptrace", program, 1).stderr
    assert "lowered to 251 Hz" in note and "-F 997" in note
    summary = box.report().summary
    assert 251 <= summary["frequency"] < 500
    # Ticks that find it waiting for its CPU take no sample, so there may be fewer.
    assert 0.4 < summary["samples"] / summary["sampled_seconds"] / summary["frequency"] < 1.15
    box.sprof("run", "--clock", "ptrace", "-F", 997, "-o", "full", program, 0.5)
    by_gprof = box.run("gprof", "-b", "-p", program, "gmon.out", "full").stdout
    in_program = box.report("--module", "split", "gmon.out", "full").summary["sampled_seconds"]
    cumulative = re.findall(r"^ *[\d.]+ +([\d.]+) ", by_gprof, re.M)
    assert float(cumulative[-1]) == pytest.approx(in_program, abs=0.015)


@pytest.mark.parametrize("prefix, options", [
    (ONE_CPU, ["-F", 997]), (ONE_CPU, ["--wall"]),
    pytest.param([], [], marks=pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2,
                                                  reason="needs a spare CPU"))])
def test_otherwise_the_rate_stays(box, prefix, options):
    box.prefix = prefix
    result = box.sprof("run", "--clock", "ptrace", *options, box.build("split.c"), 0.5)
    assert "lowered" not in result.stderr
    assert box.report().summary["frequency"] == 997


def test_the_summary_says_how_long_threads_were_held(box):
    program = box.build("split.c")
    held = box.sprof("run", "-F0", "--calls", "*@libc.so*", program, 0.5).stderr
    share = float(re.search(r"held threads stopped for \S+, which is ([\d.]+)%", held)[1])
    summary = box.report().summary
    stopped = summary["stopped_seconds"]
    assert share == pytest.approx(100 * stopped / (stopped + summary["cpu_seconds"]), abs=0.1)
    free = box.sprof("run", "--clock", "perf", "--unwind", "none", program, 0.5).stderr
    assert "held threads" not in free


@pytest.mark.parametrize("on_terminal", [True, False])
def test_long_work_shows_progress_on_a_terminal_only(box, on_terminal):
    MadeProfile().sample("main", 5).save(box.path / "profile")
    os.mkfifo(box.path / "slow")
    screen, terminal = pty.openpty() if on_terminal else os.pipe()
    box.start("sh", "-c", "exec >slow; sleep 0.3; cat profile")
    report = box.sprof("report", "slow", "profile", stderr=terminal).stdout
    assert "main" in report and "\x1b" not in report
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    if on_terminal:
        assert b"sprof: adding up 2 files: 50%" in shown and shown.endswith(b"\r\x1b[Kend")
    else:
        assert shown == b"end"
