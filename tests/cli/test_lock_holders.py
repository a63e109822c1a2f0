"""A wait for a lock of glibc names the thread that held it, and no other wait names anyone."""

import os
import time

import pytest
from harness import tell

HELD = ["normal", "recursive", "errorcheck", "adaptive", "robust", "inheriting", "timed", "clocked",
        "timed_robust", "reading", "writing", "timed_reading", "timed_writing", "other_process"]
UNKNOWABLE = ["readers", "condition", "semaphore", "bare_futex", "handler", "ended_thread",
              "parent_before_fork"]


def seconds_by_holder(report):
    seconds = {}
    for row in report.json.get("lock_waits", []):
        seconds[row["holder_name"]] = seconds.get(row["holder_name"], 0) + row["seconds"]
    return seconds


def check_holders(box, target, *options):
    box.sprof("attach", "--wall", "-d", 0.3, *options, target.pid)
    report = box.report("--top", 0)
    held = seconds_by_holder(report)
    assert set(held) == set(HELD)
    for case in HELD + UNKNOWABLE:
        waited = report.function(f"wait_for_{case}")["waiting_seconds"]
        assert waited > 0.1, case
        if case in HELD:
            assert held[case] == pytest.approx(waited, rel=0.05), case
    # Each holder is that of its own waiter.
    for case in ["robust", "timed_reading", "other_process"]:
        assert set(seconds_by_holder(box.report("--focus", f"wait_for_{case}"))) == {case}


@pytest.mark.parametrize("clock, flags", [
    ("perf", ["-m64"]), ("perf", ["-m32"]), ("ptrace", ["-m64", "-static"]), ("itimer", ["-m32"])],
    ids=["perf", "perf_i386", "ptrace_static", "itimer_i386"])
def test_holders_of_every_kind_of_lock(box, clock, flags):
    box.drop_privileges()
    target = box.start_ready(box.build("locks/holders.c", *flags))
    check_holders(box, target, "--clock", clock)


def test_in_a_container_whose_c_library_has_no_symbols(box):
    hide = 'test ! -d /usr/lib/debug || mount -t tmpfs none /usr/lib/debug && exec "$@"'
    without_symbols = ["unshare", "-m", "sh", "-c", hide, "sh"]
    if os.geteuid() != 0 or box.run("unshare", "-mpf", "true", status=None).returncode != 0:
        pytest.skip("needs namespaces of its own")
    program = box.build("locks/holders.c", "-m64")
    target = box.start_ready(*without_symbols, "unshare", "-pf", "--kill-child", program)
    box.prefix = without_symbols
    check_holders(box, target)


def test_a_lock_changes_hands_during_one_wait(box):
    box.drop_privileges()
    target = box.start_ready(box.build("locks/holders.c", "-m64"), "changing_hands")
    sprof = box.attach(target, "--wall")
    time.sleep(0.2)
    tell(target)
    time.sleep(0.2)
    sprof.terminate()
    sprof.communicate(timeout=60)
    held = seconds_by_holder(box.report())
    assert set(held) == {"first", "second"}
    assert min(held.values()) > 0.05
