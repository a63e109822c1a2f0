"""Memory that is pinned for perf's rings follows the CPUs that are in use, and has a cap."""

import re

import pytest
from guest import RIGHTS
from initramfs import program_path

MIB = 1 << 20
# Possible CPUs, online CPUs, and the most that sprof may pin.
LIMITS = {"offline-cpus": ("0-127", "0-1", 16 * MIB), "many-cpus": ("0-31", "0-31", 64 * MIB)}
pytestmark = pytest.mark.guests(*LIMITS)


def pinned_bytes(guest):
    """Every page of a ring is pinned, whichever account the kernel charges it to."""
    rings = guest.shell("for pid in $(cat /sys/fs/cgroup/case/cgroup.procs); do "
                        "grep -s perf_event /proc/$pid/maps; done; true")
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
    assert any(stack[0] == "_start" and "first" in stack for stack, _ in guest.report().stacks())
