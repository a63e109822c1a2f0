"""Time that no sample saw has a row of its own. Each program measures itself in the same run."""

import os
import select
import signal
from collections import namedtuple

import pytest
from harness import Rig, worker_of
from host_noise import Steal

QUEUED = "[waiting for CPU]"
Times = namedtuple("Times", "elapsed running queued")


@pytest.fixture(params=[("perf", "-m64"), ("ptrace", "-m32"), ("itimer", "-m64")], ids="_".join)
def user_rig(request, box):
    return Rig(box, *request.param, "user")


def own_times(output):
    rows = [line.split() for line in output.splitlines()]
    return {name: Times(*map(float, figures)) for name, *figures in rows}


def record(rig, *arguments, **options):
    """Runs accounts.c in the mode that is the last argument."""
    *flags, mode = arguments
    done = rig.run(*flags, rig.build("wall/accounts.c"), mode, **options)
    return own_times(done.stdout), rig.box.report().stacks(), done.stderr


def running(stacks, name):
    return sum(time for stack, time in stacks if name in stack and not is_marker(stack[-1]))


def is_marker(frame):
    return frame.startswith(("[syscall", "[waiting", "[stopped", "[sprof"))


def with_leaf(stacks, leaf, name=None):
    return sum(t for stack, t in stacks if stack[-1].startswith(leaf) and name in (None, *stack))


def unseen(stacks):
    return with_leaf(stacks, ("[unsampled", "[lost"))


def test_system_time_is_placed_or_unsampled(rig):
    own, stacks, _ = record(rig, "--wall", "system_time")
    # Five points of the whole; and a tick of the kernel's at each end.
    slack = 0.05 * (own["compute"].running + own["map_pages"].running) + 0.008
    assert running(stacks, "compute") == rig.box.about(own["compute"].running, abs=slack)
    missed = with_leaf(stacks, "[unsampled system time]")
    assert running(stacks, "map_pages") + missed == rig.box.about(own["map_pages"].running, rel=0.2)
    assert with_leaf(stacks, QUEUED, "compute") < own["compute"].queued * 1.3 + 0.05


def test_waiting_for_a_cpu_is_where_the_thread_woke_or_was_preempted(rig):
    own, stacks, _ = record(rig, "--wall", "crowded")
    # A thread that wakes may get its CPU at once; one that computes in a crowd cannot keep it.
    assert own["compute"].queued > 0.05
    for name, times in own.items():
        # One wait in a crowd can be misplaced at the border between the two.
        slack = 0.02 + 0.15 * times.elapsed
        assert with_leaf(stacks, QUEUED, name) == pytest.approx(times.queued, abs=slack), stacks
    assert running(stacks, "compute") == rig.box.about(own["compute"].running, rel=0.2)
    naps = own["naps"]
    asleep = naps.elapsed - naps.running - naps.queued
    halted = with_leaf(stacks, ("[syscall", "[sprof]"), "naps")
    assert halted == rig.box.about(asleep, rel=0.15, abs=0.01, steal=Steal.LOWERS)


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
def test_a_starved_thread_is_not_asleep(box, clock):
    target = box.start_ready(box.build("wall/accounts.c"), "starved")
    box.sprof("attach", "--wall", "--clock", clock, "-d", 0.3, target.pid)
    report = box.report("--thread", "starved")
    stacks = report.stacks()
    assert with_leaf(stacks, QUEUED) > 0.2, stacks
    assert with_leaf(stacks, "[syscall") < 0.03, stacks


def test_waits_too_short_to_see_are_not_added_to_a_long_one(user_rig):
    own, stacks, _ = record(user_rig, "--wall", "short_waits")
    nap = own["long_nap"]
    # Its end is known only to within one poll of /proc.
    assert with_leaf(stacks, "[syscall", "long_nap") < nap.elapsed + 0.012
    assert sum(time for _, time in stacks) > 0.95 * (nap.elapsed + own["tiny_naps"].elapsed)


def test_short_threads_count_in_full(user_rig):
    own, stacks, _ = record(user_rig, "--wall", "short_threads")
    assert sum(time for _, time in stacks) > 0.95 * (own["main"].elapsed + own["threads"].elapsed)


def test_time_before_a_late_interrupt_is_unsampled(box, bits):
    env = {"LD_PRELOAD": str(box.build("late_interrupt.c", "-shared", "-fPIC"))}
    program = box.build("split.c", bits)
    box.sprof("run", "--clock", "ptrace", "env", "-u", "LD_PRELOAD", program, 1, env=env)
    assert box.report().summary["unsampled_seconds"] > 0.25


@pytest.mark.parametrize("clock", ["perf", "ptrace"])
def test_time_while_sprof_could_not_run_goes_to_no_other_function(box, clock):
    program = box.build("wall/accounts.c")
    sprof = box.start_sprof("run", "--wall", "--clock", clock, program, "profiler_stopped")
    assert sprof.stdout.readline() == "ready\n"
    worker = worker_of(sprof)
    print(worker, file=sprof.stdin, flush=True)
    # A target that was on its way to a stop of sprof's cannot send this itself.
    while select.select([sprof.stderr], [], [], 2)[0] == []:
        os.kill(worker, signal.SIGCONT)
    own = own_times(sprof.communicate(timeout=60)[0])
    stacks = box.report().stacks()
    assert running(stacks, "compute") < own["compute"].running * 1.5, stacks
    assert running(stacks, "unwatched") + unseen(stacks) > own["unwatched"].running * 0.9, stacks


def test_waits_of_a_process_that_is_not_dumpable_are_counted(user_rig):
    own, stacks, messages = record(user_rig, "--wall", "not_dumpable")
    nap = own["long_nap"]
    hidden = with_leaf(stacks, "[waiting, stack unknown]")
    assert hidden == pytest.approx(nap.elapsed - nap.queued, rel=0.25), stacks
    assert "not dumpable" in messages and "as root" in messages


@pytest.mark.parametrize(
    "clock, size, hidden",
    [
        ("ptrace", "-m64", "/schedstat/syscall"),
        ("itimer", "-m32", "/schedstat/syscall"),
        ("ptrace", "-m32", "/schedstat"),
        ("perf", "-m64", "/schedstat/syscall"),
    ],
)
def test_without_files_of_proc_as_in_gvisor(box, clock, size, hidden):
    shim = box.build("wall/hide_files.c", "-shared", "-fPIC")
    command = [box.build("wall/accounts.c", size), "work_and_sleep"]
    environment = {"LD_PRELOAD": str(shim), "HIDDEN": hidden}
    done = box.sprof("run", "--wall", "--clock", clock, *command, env=environment)
    own, stacks = own_times(done.stdout), box.report().stacks()
    for name in ["compute", "map_pages"]:
        # Two counters that step by 10 ms, at either end.
        if (clock, name) != ("perf", "map_pages"):  # That needs root.
            assert running(stacks, name) == box.about(own[name].running, abs=0.04), stacks
    leaf = "[waiting, stack unknown]" if "syscall" in hidden else "[syscall clock_nanosleep"
    assert with_leaf(stacks, leaf) == pytest.approx(0.2, rel=0.25), stacks
    for name in hidden.split("/")[1:]:
        assert f"no /proc/PID/{name}" in done.stderr


def test_our_own_work_has_a_row_of_its_own(rig):
    library = rig.build("plugins.c", "-DPLUGIN=plugin", "-shared", "-fPIC", name="plugin.so")
    done = rig.run("--calls", "*@plugin.so", rig.build("wall/reloads.c"), library)
    stacks = rig.box.report().stacks()
    whole = sum(time for _, time in stacks)
    assert with_leaf(stacks, ("__vdso_gettimeofday", "_dl_debug_state")) < 0.03 * whole, stacks
    assert running(stacks, "between_loads") < float(done.stdout) + 0.2 * whole, stacks
    if rig.clock != "perf" or rig.box.user is None:  # Most of it is system time.
        assert with_leaf(stacks, "[sprof]") > 0.02 * whole, stacks


def test_memory_for_stacks_is_bounded(box):
    done = box.sprof("run", "--clock", "ptrace", box.build("wall/varied_stacks.c"), 300)
    assert "stacks were shortened at the limit" in done.stderr
    report = box.report()
    # The target runs on while sprof unwinds. Where that is slow, the time shows as unsampled.
    shown = report.summary["sampled_seconds"] + report.summary["unsampled_seconds"]
    assert shown == pytest.approx(float(done.stdout), rel=0.05)
    assert report.share("[frames left out]") > 0.15, "shortened stacks keep their time"
    assert report.share("leaf", "self_seconds") > 0.4
    assert report.share("main") > 0.95
    assert report.share("[frames left out]") == pytest.approx(report.share("[truncated]"), abs=0.02)
    # Five million frames hold 167 of these 300 stacks.
    assert report.whole_share() < 0.75
