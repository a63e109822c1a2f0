"""Sandboxed, non-dumpable and tracing targets end well, for a user under Yama 1."""

import pytest
from guest import RIGHTS
from harness import WORD_SIZES
from initramfs import program_path

PTRACE, TIMED = ["-F", 199, "--clock", "ptrace"], ["-F0", "--time", "leaf"]
# A source in tests/programs/hazards, its mode, and sprof's options. Each exits with 0 if unharmed.
HAZARDS = [
    ("sandboxed.c", "sleeps", PTRACE),
    ("sandboxed.c", "sends", PTRACE),
    ("sandboxed.c", "turns_strict", TIMED),
    ("closed.c", "forks", TIMED),
    ("closed.c", "forks_by_itself", TIMED),
    ("memory.c", "drops_code", TIMED),
    ("family.c", "outlives_its_leader", ["-F0", "--coverage", "lines"]),
    ("tracers.c", "is_asked", PTRACE),
    ("tracers.c", "attaches", PTRACE),
]
pytestmark = pytest.mark.parametrize("bits", WORD_SIZES)


@pytest.mark.parametrize("source, mode, options", HAZARDS)
def test_target_is_unharmed(guest, bits, source, mode, options):
    guest.become(RIGHTS["ubuntu"])
    guest.sprof("run", *options, program_path(f"hazards/{source}", bits), mode)


def pid_in_case(guest, name):
    """The oldest: the process that writes a checkpoint has the worker's name too."""
    found = guest.shell("for pid in $(cat /sys/fs/cgroup/case/cgroup.procs); do "
                        f'[ "$(cat /proc/$pid/comm 2>/dev/null)" != {name} ] || echo $pid; done')
    return min(map(int, found.split()))


def test_the_timer_is_taken_back_after_the_worker_is_killed(guest, bits):
    guest.become(RIGHTS["ubuntu"])
    program = program_path("hazards/family.c", bits)
    # The target checks itself when its input ends, and `cat` lasts until it has.
    job = guest.start_ready(
        "sh", "-c", f"read line | sprof run --clock itimer {program} varies_on_demand 2>&1 | cat")
    target = pid_in_case(guest, "family")
    ignores_sigprof = f"grep -q 'SigIgn:.*[4-7c-f]......$' /proc/{target}/status"  # Signal 27.
    guest.shell(ignores_sigprof)
    guest.shell(f"kill -9 {pid_in_case(guest, 'sprof-worker')}")
    job.wait_until(f"! {ignores_sigprof}")
    job.tell()
    output = job.wait().stdout
    assert "died" in output and "failed:" not in output, output
