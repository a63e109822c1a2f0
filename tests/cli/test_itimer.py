"""Targets that use ITIMER_PROF or SIGPROF themselves keep them."""

import signal

import pytest
from harness import is_left_alone, wait_until
from pytest import approx


@pytest.mark.parametrize("when", ["at_once", "later"])
def test_own_ticks_are_unchanged(rig, when):
    # On a busy CPU, frequent stops make the target miss the kernel's ticks. The perf clock makes no
    # stops. It misses up to a period on each CPU, and a user's misses the samples in the kernel,
    # which at 97 Hz can add up to a tenth of this run.
    rate = 997 if rig.clock == "perf" else 97
    result = rig.run("-F", rate, rig.build("own_timer.c"), when)
    received, due = map(float, result.stdout.split())
    assert due > 3 and received == approx(due, abs=1.5)
    assert ("went on with the ptrace clock" in result.stderr) == (rig.clock == "itimer")
    summary = rig.box.report().summary
    assert summary["sampled_seconds"] == rig.box.about(summary["cpu_seconds"], rel=0.08)


@pytest.mark.parametrize("use", ["for_ever", "timer_only"])
def test_attach_refuses_a_target_that_uses_them(box, bits, use):
    target = box.start_ready(box.build("own_timer.c", bits), use)
    error = box.sprof("attach", "--clock", "itimer", target.pid, status=1).stderr
    assert "--clock perf" in error and error.count("\n") == 1
    assert is_left_alone(target.pid) and not (box.path / "gmon.out").exists()


def test_sigwait_never_sees_our_signal(rig):
    rig.run(rig.build("own_timer.c"), "waits_for_any_signal")


def test_work_is_sampled_with_the_signal_blocked(rig):
    report = rig.profile(rig.build("own_timer.c"), "works_with_it_blocked")
    assert report.function("spin")["total_seconds"] == rig.box.about(0.3, rel=0.05)


def test_a_sigprof_that_is_sent_keeps_its_effect(rig):
    rig.run(rig.build("own_timer.c"), "sends_itself_the_signal", status=-signal.SIGPROF)


def test_nothing_is_left_in_a_child_that_is_not_followed(box, bits):
    check = [box.build("own_timer.c", bits), "is_untouched"]
    parent = [box.build("lifecycle.c", bits), "spawns"]
    box.sprof("run", "--clock", "itimer", "--no-follow", *parent, *check)
    forking = ["bash", "-c", '"$@"; exit $?', "bash"]
    box.sprof("run", "--clock", "itimer", "--no-follow", *forking, *check)


def test_a_filter_that_would_kill_for_our_call_is_respected(box):
    box.drop_privileges()
    target = box.start_ready(box.build("deny.c"), "getitimer", box.build("split.c"), 100)
    assert "seccomp" in box.sprof("attach", "--clock", "itimer", target.pid, status=1).stderr
    assert is_left_alone(target.pid)


def test_the_gmon_out_of_a_pg_build_is_kept(rig):
    box, program = rig.box, rig.build("endings.c", "-pg")
    if rig.clock == "itimer":
        assert "-pg" in rig.run(program, status=125).stderr
        return
    rig.run(rig.build("shapes.c"), "in_kernel")
    assert rig.profile(program).hottest() == "spin"
    assert " spin" in box.run("gprof", "-b", "-p", program, "gmon.out.target").stdout
    assert box.report("gmon.out.old").summary["cpu_seconds"] > 0.3

    (box.path / "gmon.out.target").unlink()
    (box.path / "gmon.out").unlink()
    sprof = rig.start_run("-d", 0.02, rig.build("phases.c", "-pg"))
    wait_until((box.path / "gmon.out").exists, "the recording has ended")
    sprof.communicate(timeout=20)
    assert (box.path / "gmon.out.target").exists() and box.report().summary["clock"] == rig.clock
