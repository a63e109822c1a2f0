"""--wall: elapsed time per thread, within 15% on a loaded machine."""

import pytest
from pytest import approx

LEAVES = {
    "naps": "[syscall clock_nanosleep",
    "naps_in_variable_frame": "[syscall clock_nanosleep",
    "polls": "[syscall epoll_wait]",
}


def assert_each_thread_took(report, seconds):
    for name in ["works", *LEAVES]:
        stacks = [(stack, time) for stack, time in report.stacks() if name in stack]
        whole = [(stack, time) for stack, time in stacks if stack[0] != "[truncated]"]
        assert sum(time for _, time in whole) == approx(seconds, rel=0.15), stacks
        unhindered = [pair for pair in whole if pair[0][-1] not in ("[waiting for CPU]", "[sprof]")]
        longest, _ = max(unhindered, key=lambda pair: pair[1])
        assert longest[-1].startswith(LEAVES.get(name, "spin"))


@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_run(rig, optimisation):
    report = rig.profile("--wall", rig.build("sleepers.c", optimisation), 0.5)
    assert_each_thread_took(report, 0.5)
    assert "waiting" in rig.box.sprof("report").stdout


def test_attach_to_threads_that_already_sleep(rig):
    target = rig.box.start_ready(rig.build("sleepers.c", "-O0"), 1.2)
    assert_each_thread_took(rig.attach_for(0.5, target, "--wall"), 0.5)
    assert target.wait(20) == 0


def test_a_child_that_sleeps_right_after_exec(rig):
    report = rig.profile("--wall", "sh", "-c", "sleep 0.2; sleep 0.2; true")
    asleep = sum(time for stack, time in report.stacks() if "nanosleep" in stack[-1])
    assert asleep == approx(0.4, rel=0.15)


def test_cpu_profile_of_a_sleeper_points_to_wall(box):
    assert "--wall" in box.sprof("run", "sleep", 0.5).stderr
