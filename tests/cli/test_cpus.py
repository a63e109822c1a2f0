"""The perf clock pins memory only for the CPUs that a target may use, and follows it to others."""

import os
import re
from pathlib import Path

import pytest
from harness import tell, thread_states, wait_until, worker_of
from host_noise import Steal

CPUS = sorted(os.sched_getaffinity(0))
HOME, OTHER = CPUS[0], CPUS[-1]
MIB = 1 << 20

needs_two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")


def ring_sizes(worker):
    maps = Path(f"/proc/{worker}/maps").read_text()
    ranges = re.findall(r"^(\w+)-(\w+) .*\[perf_event\]$", maps, re.MULTILINE)
    return [int(end, 16) - int(start, 16) for start, end in ranges]


def count_events(worker):
    listing = os.scandir(f"/proc/{worker}/fd")
    return sum(os.path.realpath(entry).endswith("[perf_event]") for entry in listing)


def confine(pid, cpus):
    for state in thread_states(pid):
        os.sched_setaffinity(int(state["Pid"]), cpus)


def unsampled_seconds(report):
    rows = [f for f in report.json["functions"] if f["name"].startswith(("[unsampled", "[lost"))]
    return sum(row["self_seconds"] for row in rows)


def check_time_of(box, report, name, seconds):
    """Most of it is sampled, and the rest is shown as unsampled: to within 10% and 20 ms."""
    sampled = report.function(name)["total_seconds"]
    assert sampled > seconds / 2
    missed = min(unsampled_seconds(report), max(seconds - sampled, 0))
    assert sampled + missed == box.about(seconds, rel=0.1, abs=0.02)


@pytest.mark.parametrize("is_ordinary_user", [False, True])
@pytest.mark.parametrize("cpus", [[HOME], CPUS], ids=["one", "all"])
def test_rings_are_for_the_usable_cpus_and_capped(box, cpus, is_ordinary_user):
    if is_ordinary_user:
        box.drop_privileges()
    box.prefix = ["taskset", "-c", ",".join(map(str, cpus))]
    sprof = box.start_sprof("run", "--clock", "perf", box.build("cpus/moves.c"), "on_request", 0)
    assert sprof.stdout.readline() == "ready\n"
    sizes = ring_sizes(worker_of(sprof))
    assert len(sizes) == len(cpus) and sum(sizes) <= min(64, 5 * len(cpus)) * MIB


def test_the_cap_holds_at_a_high_rate(box):
    sprof = box.start_sprof("run", "-F", 20000, box.build("cpus/moves.c"), "on_request", 0)
    assert sprof.stdout.readline() == "ready\n"
    assert 0 < sum(ring_sizes(worker_of(sprof))) <= 64 * MIB


@needs_two_cpus
@pytest.mark.parametrize(
    "mode, bits", [("itself", "-m64"), ("in_thread", "-m32"), ("in_orphan", "-m64")]
)
def test_a_target_that_moves_is_followed(box, mode, bits):
    box.drop_privileges()
    box.prefix = ["taskset", "-c", HOME]
    result = box.sprof("run", "--clock", "perf", box.build("cpus/moves.c", bits), mode, OTHER)
    assert "more CPUs came into use" in result.stderr
    check_time_of(box, box.report(), "away", 0.3)


@needs_two_cpus
def test_an_exec_on_a_cpu_without_a_ring_leaves_no_old_names(box, bits):
    first = box.build("cpus/moves.c", bits, "-no-pie")
    second = box.build("cpus/moves.c", bits, "-no-pie", "-DSUCCESSOR", name="successor")
    box.prefix = ["taskset", "-c", HOME]
    box.sprof("run", "--clock", "perf", first, "by_exec", OTHER, second)
    report = box.report()
    check_time_of(box, report, "after_exec", 0.3)
    check_time_of(box, report, "at_home", 0.1)
    assert {"moves", "successor"} <= {thread["name"] for thread in report.json["threads"]}


@needs_two_cpus
@pytest.mark.parametrize("threads", [0, 100], ids=["standby_events", "new_events"])
def test_rings_follow_a_change_from_outside(box, threads):
    box.drop_privileges()
    program = box.build("cpus/moves.c")
    target = box.start_ready("taskset", "-c", HOME, program, "on_request", threads)
    box.prefix = ["prlimit", "--nofile=400"]
    sprof = box.attach(target, "--clock", "perf")
    worker = worker_of(sprof)
    assert len(ring_sizes(worker)) == 1
    if threads:
        assert count_events(worker) == threads + 2  # With the main thread's and the ring's own.
    for cpu, left in [(OTHER, HOME), (HOME, OTHER)]:
        confine(target.pid, [cpu, left])
        wait_until(lambda: len(ring_sizes(worker)) == 2, "both CPUs have rings")
        confine(target.pid, [cpu])
        wait_until(lambda: len(ring_sizes(worker)) == 1, "the idle ring is released")
        tell(target, "away")
    target.stdin.close()
    assert sprof.wait(20) == 0
    check_time_of(box, box.report(), "away", 0.6)


@needs_two_cpus
def test_a_cpu_that_cannot_be_followed_is_unsampled(box):
    target = box.start_ready("taskset", "-c", HOME, box.build("cpus/moves.c"), "on_request", 100)
    box.prefix = ["prlimit", "--nofile=200"]
    sprof = box.attach(target, "--clock", "perf")
    tell(target, "home")
    confine(target.pid, [OTHER])
    tell(target, "away")
    tell(target, "away")
    sprof.terminate()
    assert "RLIMIT_NOFILE" in sprof.communicate(timeout=20)[1]
    report = box.report()
    assert report.hottest() == "at_home"
    assert unsampled_seconds(report) == box.about(0.6, rel=0.1, abs=0.02, steal=Steal.LOWERS)


@pytest.mark.parametrize("limit, clock", [(64, "ptrace"), (1024, "perf")])
def test_doctor_counts_the_events_that_attach_will_open(box, limit, clock):
    program = box.build("cpus/moves.c")
    target = box.start_ready("taskset", "-c", HOME, "sh", "-c", f"{program} on_request 100; true")
    box.prefix = ["prlimit", f"--nofile=32:{limit}"]
    assert f"will use {clock}" in box.sprof("doctor", target.pid).stdout
    box.sprof("attach", "-d", 0.1, target.pid)
    assert box.report().summary["clock"] == clock


def test_a_small_allowance_keeps_a_useful_window(box):
    box.drop_privileges()
    box.prefix = ["prlimit", "--memlock=0", "taskset", "-c", HOME]
    program = box.build("cpus/moves.c")
    # Other recordings by this user may hold the shared allowance, and then the note says so.
    error = box.sprof("run", program, "at_home").stderr
    assert "32 KiB of stack per sample" in error or "other recordings" in error
    assert "RLIMIT_MEMLOCK" in error and box.report().hottest() == "at_home"


def test_the_end_of_measurement_at_a_privileged_exec_is_noted(box, bits):
    box.drop_privileges()
    secret = box.build("cpus/moves.c", bits, "-DSUCCESSOR", name="secret")
    secret.chmod(0o111)  # The kernel treats an unreadable program as it does a set-uid one.
    error = box.sprof("run", "--clock", "perf", "sh", "-c", f"{secret} after_exec; true").stderr
    assert "secret and its children were not sampled" in error
    assert unsampled_seconds(box.report()) == box.about(0.3, rel=0.1, abs=0.03, steal=Steal.LOWERS)


def test_an_exec_by_a_second_thread_is_not_taken_for_that(box):
    program = box.build("cpus/moves.c")
    assert "not sampled" not in box.sprof("run", program, "execs_in_thread").stderr
    assert box.report().hottest() == "at_home"
