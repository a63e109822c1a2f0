"""Memory that is pinned for perf's rings follows the CPUs that are in use, and has a cap."""

import re

import pytest
from guest import RIGHTS
from initramfs import program_path

MIB = 1 << 20
# Possible CPUs, online CPUs, and the most that sprof may pin.
LIMITS = {"offline-cpus": ("0-127", "0-1", 16 * MIB), "many-cpus": ("0-31", "0-31", 64 * MIB)}
pytestmark = pytest.mark.guests(*LIMITS)

LIST_RINGS = ("for pid in $(cat /sys/fs/cgroup/case/cgroup.procs); do "
              "grep -s perf_event /proc/$pid/maps; done")
WORKER = [program_path("cpus/moves.c", "-m64"), "on_request", 0]


def wait_for_rings(sprof, count):
    sprof.wait_until(f"[ $({LIST_RINGS} | wc -l) = {count} ]")


def pinned_bytes(guest):
    """Every page of a ring is pinned, whichever account the kernel charges it to."""
    rings = guest.shell(f"{LIST_RINGS}; true")
    ranges = set(re.findall(r"^(\w+)-(\w+)", rings, re.MULTILINE))
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


@pytest.mark.parametrize("rights, bits", [("root", "-m64"), ("user", "-m32")])
@pytest.mark.parametrize("command", ["run", "attach"])
def test_pinned_memory(guest, machine, command, rights, bits):
    *cpus, limit = LIMITS[machine.name]
    assert guest.shell("(cd /sys/devices/system/cpu; cat possible online)").split() == cpus
    guest.become(RIGHTS[rights])
    program = program_path("phases.c", bits)
    if command == "run":
        target = sprof = guest.start_ready("sprof", "run", "--clock", "perf", program)
    else:
        target = guest.start_ready(program)
        sprof = guest.attach(target, "--clock", "perf")
    target.tell("first")
    target.wait_for_lines(2)
    pinned = pinned_bytes(guest)
    print(f"{machine.name}: {command} as {rights} pins {pinned / MIB:.1f} MiB")
    sprof.terminate(status=128 + 15 if command == "run" else 0)
    assert 0 < pinned <= limit
    # At the default rate an emulated sprof falls behind, and only the first samples are sure.
    assert guest.report().summary["samples"] > 0


@pytest.mark.guests("many-cpus")
def test_an_ordinary_user_keeps_a_useful_window(guest):
    """Even with no RLIMIT_MEMLOCK at all, which leaves what each of any number of CPUs brings."""
    guest.become(RIGHTS["user"])
    command = f"ulimit -l 0; exec sprof run --clock perf {WORKER[0]} at_home"
    assert "32 KiB of stack per sample" in guest.start("sh", "-c", command).wait().stderr
    assert guest.report().summary["samples"] > 0


@pytest.mark.guests("many-cpus")
def test_a_pinned_rank_pins_little_until_it_spreads(guest):
    target = guest.start_ready("taskset", "-c", 5, *WORKER)
    sprof = guest.attach(target, "--clock", "perf", "-F", 199)
    assert 0 < pinned_bytes(guest) <= 5 * MIB
    guest.shell(f"taskset -p -c 0-31 {target.pid}")
    wait_for_rings(sprof, 32)
    assert pinned_bytes(guest) <= 64 * MIB
    guest.shell(f"taskset -p -c 31 {target.pid}")
    wait_for_rings(sprof, 1)
    target.tell("away")
    target.wait_for_lines(2)
    sprof.terminate()
    assert guest.report().function("away")["self_seconds"] > 0


@pytest.mark.guests("offline-cpus")
def test_rings_follow_cpus_that_come_and_go(guest):
    switch = "/sys/devices/system/cpu/cpu1/online"
    guest.become(RIGHTS["user"])
    try:
        guest.shell(f"echo 0 >{switch}")
        target = guest.start_ready(*WORKER)
        sprof = guest.attach(target, "--clock", "perf", "-F", 199)
        # The first time the CPU needs new events; the second time it has them still.
        for turn, work in enumerate(["home", "away"]):
            wait_for_rings(sprof, 1)
            guest.shell(f"echo 1 >{switch} && taskset -p -c 0-1 {target.pid}")
            wait_for_rings(sprof, 2)
            guest.shell(f"taskset -p -c 1 {target.pid}")
            target.tell(work)
            target.wait_for_lines(turn + 2)
            guest.shell(f"echo 0 >{switch}")
        sprof.terminate()
    finally:
        guest.shell(f"echo 1 >{switch}")
    report = guest.report()
    assert min(report.function(name)["self_seconds"] for name in ["at_home", "away"]) > 0
